import numpy as np
import pytest
import torch
from scipy import special
from torch.testing import assert_close

from ppo.bases import make_basis

CLASSICAL = {
    "legendre": special.eval_legendre,
    "laguerre": lambda n, x: special.eval_laguerre(n, x) * np.exp(-x / 2),
    "hermite": lambda n, x: special.eval_hermite(n, x) * np.exp(-(x**2) / 2),
}
PLACE = (np.arange(2000) + 0.5) / 2000
POINTS = {"legendre": 2 * PLACE - 1, "laguerre": 80 * PLACE, "hermite": 40**0.5 * (2 * PLACE - 1)}


@pytest.mark.parametrize("kind", CLASSICAL)
def test_they_are_scipys_functions_orthonormalised(kind):
    ours = make_basis(kind, 2000, terms=20).synthesis(torch.eye(20).double()).numpy()
    sampled = CLASSICAL[kind](np.arange(20)[:, None], POINTS[kind])
    sampled /= np.linalg.norm(sampled, axis=1, keepdims=True)
    q, r = np.linalg.qr(sampled.T)
    np.testing.assert_allclose(ours, (q * np.sign(r.diagonal())).T, atol=1e-10)
    assert (ours * sampled).sum(axis=1)[:12].min() > 0.999


@pytest.mark.parametrize("kind", CLASSICAL)
def test_stable_at_thousands_of_terms(kind):
    basis, signal = make_basis(kind, 3001), torch.randn(4, 3001, dtype=torch.float64)
    assert_close(basis.synthesis(basis.analysis(signal)), signal, atol=1e-9, rtol=0)
