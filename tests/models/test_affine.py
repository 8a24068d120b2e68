import pytest
import torch
from torch.nn.functional import linear
from torch.testing import assert_close

from ppo.models import affine
from ppo.models.dense import dense_network


@pytest.fixture(params=[False, True], ids=["mkl", "onednn"])
def layer(request, monkeypatch):
    if request.param and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(affine, "LARGE", 200)
    monkeypatch.setattr(affine, "onednn_is_faster", lambda: request.param)
    torch.manual_seed(0)
    layer = affine.Affine(30, 20)
    torch.nn.init.normal_(layer.bias)
    return layer


def gradients(layer, outputs, inputs):
    return torch.autograd.grad(outputs.float().square().sum(), [inputs, *layer.parameters()])


@pytest.mark.parametrize("half", [False, True])
def test_it_is_torchs_linear_layer(layer, half):
    inputs = torch.randn(7, 30, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16, enabled=half):
        ours, theirs = layer(inputs), linear(inputs, layer.weight, layer.bias)
    assert_close(ours, theirs)
    tolerance = {"rtol": 0.02, "atol": 0.05} if half else {"rtol": 1e-4, "atol": 1e-5}
    assert_close(gradients(layer, ours, inputs), gradients(layer, theirs, inputs), **tolerance)


def test_a_network_of_them_gives_rows_in_their_usual_order(layer):
    network, inputs = dense_network([30, 20, 30]), torch.randn(7, 30)
    outputs = network(inputs)
    assert outputs.is_contiguous()
    assert_close(outputs, linear(linear(inputs, network[0].weight).relu(), network[2].weight))


def test_each_step_reuses_the_gradients_memory(layer):
    places, others = set(), []
    for _ in range(3):
        layer.zero_grad()
        others.append(torch.empty_like(layer.weight))  # This would take the memory if it had been freed.
        layer(torch.randn(7, 30)).sum().backward()
        places.add(layer.weight.grad.data_ptr())
    assert len(places) == 1


def test_a_gradient_still_in_use_is_not_overwritten(layer):
    first, second = torch.randn(2, 7, 30)
    (layer(first).sum() + layer(second).sum()).backward()
    layer(first).sum().backward()
    row = layer.weight.grad[0]
    layer.zero_grad()
    layer(second).sum().backward()
    assert_close(row, (2 * first + second).sum(0))


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize(("slow", "chosen"), [("linear", True), ("_onednn", False)])
def test_the_faster_library_is_chosen(monkeypatch, slow, chosen):
    product = getattr(affine, slow)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(affine, slow, lambda *arguments: [product(*arguments) for _ in range(8)])
    assert affine.onednn_is_faster.__wrapped__() == chosen
