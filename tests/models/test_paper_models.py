"""PO, PPO, the DAE and the spline map."""

import json
import math

import pytest
import torch
from torch.testing import assert_close

from ppo.bases.spline import sampled_splines
from ppo.errors import PpoError
from ppo.models.base import Examples
from ppo.models.dae import DAE
from ppo.models.po import PO
from ppo.models.ppo import PPO
from ppo.models.spline_map import SplineMap
from ppo.study import ModelSpec, build_model

PAPER_BASIS = {"kind": "fourier", "options": {"terms": 1024}}
SMALL = {
    "po": lambda: PO(window=101, threshold=0.7, basis="wavelet", options={"wavelet": "db2"}),
    "ppo": lambda: PPO(window=101, depth=2, basis="legendre", options={"terms": 50}),
    "dae": lambda: DAE(window=101, depth=3),
    "spline-map": lambda: SplineMap(window=101),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def error(model, noisy, clean):
    return float((model(noisy).detach() - clean).square().mean())


@pytest.mark.parametrize(("window", "terms", "depth"), [(4800, 1024, 1), (301, 64, 2), (120, 26, 3)])
def test_values_and_gradients_follow_equations_10_to_13(window, terms, depth):
    model = PPO(window=window, depth=depth, relative=False, options={"terms": terms})
    clean = torch.randn(4, window)
    noisy = clean * (1 + torch.rand_like(clean))

    angles = torch.outer(torch.arange(window).double() * 2 * math.pi / window, torch.arange(terms))
    phi = torch.stack([angles.cos(), angles.sin()], -1).flatten(1)
    phi /= phi.norm(dim=0).clamp_min(1)  # The sine of k = 0 is zero.
    copies = [weight.detach().double().requires_grad_() for weight in model.parameters()]
    hidden = noisy.double()
    for layer in range(depth):
        hidden = (hidden.relu() if layer else hidden) @ copies[2 * layer].T + copies[2 * layer + 1]
    estimate = (hidden.sigmoid() * (noisy.double() @ phi)) @ phi.T
    expected = (estimate - clean).square().mean()
    expected.backward()

    loss = model.loss(noisy, clean)
    loss.backward()
    assert_close(model(noisy), estimate.float())
    assert_close(loss, expected.float())
    for weight, copy in zip(model.parameters(), copies, strict=True):
        assert (weight.grad - copy.grad).norm() < 1e-5 * copy.grad.norm()


@pytest.mark.parametrize(
    ("name", "widths"),
    [
        ("ppo1", [2048]),
        ("ppo2", [2432, 2048]),
        ("ppo3", [3200, 2432, 2048]),
        ("dae1", [2048, 4800]),
        ("dae2", [2432, 2048, 2432, 4800]),
        ("dae3", [3200, 2432, 2048, 2432, 3200, 4800]),
    ],
)
def test_the_sizes_are_the_papers(name, widths):
    basis = PAPER_BASIS if name.startswith("ppo") else None
    with torch.device("meta"):
        model = build_model(ModelSpec(name=name, basis=basis), 4800, "standard")
    shapes = [weight.shape for weight in model.parameters() if weight.ndim == 2]
    assert shapes == list(zip(widths, [4800, *widths[:-1]], strict=True))
    assert model.multiply_adds(4800) == sum(map(math.prod, shapes))


@pytest.mark.parametrize("name", SMALL)
def test_config_and_weights_rebuild_it(name):
    model, noisy = SMALL[name](), torch.randn(3, 101)
    with torch.device("meta"):
        rebuilt = type(model)(**json.loads(model.config.model_dump_json()))
    rebuilt.load_state_dict(model.state_dict(), assign=True)
    assert torch.equal(rebuilt(noisy), model(noisy))


@pytest.mark.parametrize("name", SMALL)
def test_a_relative_model_scales_with_its_input_down_to_silence(name):
    model, noisy = SMALL[name](), torch.randn(3, 101)
    for scale in (1e-9, 1e6):
        assert_close(model(noisy * scale) / scale, model(noisy))
    silence = torch.zeros(2, 101)
    assert_close(model(silence), silence)
    if parameters := list(model.parameters()):
        assert all(part.isfinite().all() for part in torch.autograd.grad(model.loss(silence, noisy[:2]), parameters))


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: PPO(window=65_536), "over the limit of 500,000,000"),
        (lambda: DAE(window=32_768, depth=3), "over the limit of 500,000,000"),
        (lambda: DAE(window=64, depth=33), "depth"),
        (lambda: PO(window=64, threshold=math.nan), "threshold"),
        (lambda: SplineMap(window=64, time_splines=10**9), "time_splines"),
        (lambda: PPO(window=64, network="operator:add"), "must give an nn.Module"),
        (lambda: PPO(window=64, network="torch.nn:Identity")(torch.ones(1, 64)), "one for each coefficient"),
        (lambda: PPO(window=64, network="torch.nn:Sigmoid"), "must take"),
    ],
)
def test_nonsense_is_refused_at_once(make, complaint):
    with pytest.raises(PpoError, match=complaint):
        make()


def test_a_users_own_basis_and_network(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from ppo.bases import Basis\n"
        "class Samples(Basis):\n"
        "    def __init__(self, length, sign): super().__init__(length, length); self.sign = sign\n"
        "    def analysis(self, signal): return self.sign * signal\n"
        "    synthesis = analysis\n"
    )
    basis = {"kind": f"{tmp_path}/mine.py:Samples", "options": {"sign": -1}}
    model = build_model(ModelSpec(name="ppo1", basis=basis, network="torch.nn:Linear"), 32, "standard")
    noisy = torch.randn(2, 32)
    assert_close(model(noisy), model.network(noisy).sigmoid() * noisy)
    assert model.multiply_adds(32) == 32 * 32


def tones(count, length):
    """Bursts of one tone, at a place and a pitch of their own, and the same in white noise."""
    time = torch.arange(length)
    envelope = torch.exp(-(((time / length - torch.rand(count, 1)) / 0.2) ** 2))
    clean = 2 * envelope * torch.sin(time * (0.2 + 2.5 * torch.rand(count, 1)))
    return clean + 0.5 * torch.randn_like(clean), clean


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("basis", ["fourier", "stft", "stationary"])
def test_po_finds_the_best_threshold_on_validation(basis, relative):
    noisy, clean = tones(32, 256)
    examples = Examples(train=[], validation=[(noisy.view(8, -1), clean.view(8, -1)), (torch.zeros(1, 7),) * 2])
    tuned = PO(window=256, basis=basis, relative=relative).tuned(examples)
    searched = min(
        error(PO(window=256, threshold=step / 10, basis=basis, relative=relative), noisy, clean) for step in range(40)
    )
    assert (
        error(PO(**dict(tuned.config)), noisy, clean)
        < 1.02 * searched
        < error(PO(window=256, threshold=0, basis=basis), noisy, clean)
    )


def test_po_passes_all_of_clean_data_and_keeps_a_given_threshold():
    clean = torch.randn(8, 64)
    examples = Examples(train=[], validation=[(clean, clean)])
    assert PO(window=64).tuned(examples).config.threshold == 0
    assert PO(window=64, threshold=0.3).tuned(examples).config.threshold == 0.3


def test_the_spline_maps_logit_is_a_tensor_spline():
    model = SplineMap(window=512, options={"frame": 32}, frequency_splines=6, time_splines=5).double()
    logits = model.weights(torch.randn(1, 512).double())[0].logit()
    assert logits.shape == (17, 33)
    design = torch.kron(sampled_splines(logits, 17, 6), sampled_splines(logits, 33, 5))
    assert_close(design @ torch.linalg.lstsq(design, logits.flatten()).solution, logits.flatten())


def test_the_spline_map_learns_to_follow_the_signal():
    model = SplineMap(window=256)
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(60):
        optimiser.zero_grad()
        model.loss(*tones(16, 256)).backward()
        optimiser.step()
    noisy, clean = tones(64, 256)
    assert error(model, noisy, clean) < 0.2 * float((noisy - clean).square().mean())
