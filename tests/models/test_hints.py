"""What a stage takes from other places in time, and from other channels."""

import pytest
import torch

from ppo.inference.filter import Filter
from ppo.models.adaptive.joint import Combiner
from ppo.models.adaptive.network import MaskNetwork, StageConfig
from ppo.models.adaptive.repeats import repeated
from ppo.models.registry import make_model
from tests.signals import heartbeats

SHORT = {"frame": 16, "bins_per_band": 8, "width": 8, "layers": 1, "phase": True}
BANDS = {"frame": 128, "bins_per_band": 8, "width": 8, "layers": 2}
KINDS = {
    "repeats": {"stages": [SHORT, SHORT | {"repeats": 300}, BANDS]},
    "attention": {"stages": [BANDS | {"attention": 5}, SHORT | {"attention": 40}]},
    "detrend": {"stages": [SHORT], "detrend": True},
    "joint": {"stages": [SHORT, None, BANDS], "channels": ("a", "b", "c")},
}


def stirred(kind):
    torch.manual_seed(0)
    model = make_model(weights="complex", **KINDS[kind]).eval().requires_grad_(False)
    for weight in model.parameters():
        weight += 0.1 * torch.randn_like(weight)
    return model


@pytest.mark.parametrize("kind", KINDS)
def test_a_part_with_the_reach_around_it_is_that_of_the_whole(kind):
    model = stirred(kind)
    margin = -(-model.reach.past // model.reach.stride) * model.reach.stride
    signal = torch.randn(1, 3, 5 * margin + 9000) + torch.randn(5 * margin + 9000)
    part = model.forward_part(signal[..., margin : 4 * margin], slice(margin, 2 * margin))
    assert torch.allclose(part, model(signal)[..., 2 * margin : 3 * margin], atol=2e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("length", [1, 33, 700])
def test_any_length_scale_and_silence(kind, length):
    model, signal = stirred(kind), torch.randn(2, 3, length)
    assert torch.allclose(model(signal * 1e-3) * 1e3, model(signal), atol=5e-3)
    model.train().requires_grad_().loss(0 * signal, 0 * signal).backward()
    assert not model(0 * signal).any() and all(weight.grad.isfinite().all() for weight in model.parameters())


def test_repeats_average_the_noise_away():
    clean = torch.tensor(heartbeats(20), dtype=torch.float32)[None]
    noise = 0.05 * torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
    assert (repeated(clean + noise, 2048) - clean).std() < noise.std() / 2


def test_a_channel_is_corrected_by_others_only_where_they_share_something():
    torch.manual_seed(0)
    sources = torch.randn(3, 8000)
    clean = torch.stack([sources[0], sources[1], 100 * (sources[0] - sources[1]), sources[2]])[None]
    error = torch.zeros_like(clean)
    error[0, 0, 4000:4200] = torch.randn(200)
    combiner = Combiner(64).eval().requires_grad_(False)
    for network in combiner.networks:
        network[-1].bias[:7] = 0.25  # It then doubts every estimate.
    combined = combiner(clean + error, clean + error)
    assert (combined - clean)[0, 0, 4000:4200].std() < 0.75 * error[0, 0, 4000:4200].std()
    assert (combined - clean)[0, 3].std() < 0.01


def test_a_joint_filter_without_the_other_channels_is_the_one_that_filters_apart():
    model, signal = stirred("joint"), torch.randn(3, 1500)
    apart, alone = Filter(model.changed(channels=None).requires_grad_(False))(signal), signal.clone()
    alone[1], alone[2] = torch.nan, 7.0
    result = Filter(model)(alone)
    assert torch.allclose(result[0], apart[0], atol=1e-5) and result[1].isnan().all() and (result[2] == 7).all()
    assert not torch.allclose(Filter(model)(signal), apart, atol=1e-2)


def test_joining_channels_that_share_nothing_changes_next_to_nothing():
    model, signal = stirred("repeats"), torch.randn(1, 2, 1500)
    assert torch.allclose(model.changed(channels=("a", "b"))(signal), model(signal), atol=1e-2)


@pytest.mark.parametrize("width", [16, 24])
def test_the_gradient_in_bf16_is_that_in_float32(width):
    torch.manual_seed(0)
    network = MaskNetwork(StageConfig(frame=512, bins_per_band=8, width=width, layers=2), 1, 1)
    features, gradients = torch.randn(4, 129, 256), []
    for in_16_bits in (False, True):
        with torch.autocast("cpu", torch.bfloat16, in_16_bits):
            loss = network([features])[0].square().sum()
        gradients += torch.autograd.grad(loss, network.convolutions[1].weight)
    assert (gradients[1] - gradients[0]).norm() < 0.05 * gradients[0].norm()
