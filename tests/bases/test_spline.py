import numpy as np
import pytest
import torch
from scipy.interpolate import NdBSpline, make_lsq_spline

from ppo.bases import make_basis
from ppo.bases.spline import along_axes, sampled_splines, tensor_splines
from ppo.errors import PpoError

random = np.random.default_rng(0)


def knots(count, degree=3):
    return np.r_[[0] * degree, np.linspace(0, 1, count - degree + 1), [1] * degree]


@pytest.mark.parametrize(("count", "degree"), [(12, 3), (40, 1), (1000, 3), (1000, 5)])
def test_the_smooth_part_is_scipys_least_squares_spline(count, degree):
    x, signal = np.linspace(0, 1, 2001), random.normal(size=2001)
    basis = make_basis("spline", 2001, count=count, degree=degree)
    smooth = basis.synthesis(basis.analysis(torch.from_numpy(signal)))
    np.testing.assert_allclose(smooth, make_lsq_spline(x, signal, knots(count, degree), degree)(x), atol=1e-10)


@pytest.mark.parametrize("counts", [(7,), (4, 4), (5, 4, 6), (4, 5, 4, 6)])
def test_tensor_splines_agree_with_scipy_at_points_and_on_a_grid(counts):
    theta = random.normal(size=counts)
    peer = NdBSpline(tuple(map(knots, counts)), theta, 3)
    points = random.uniform(size=(50, len(counts)))
    np.testing.assert_allclose(tensor_splines(points, counts) @ theta.ravel(), peer(points), atol=1e-12)

    values, sizes = torch.from_numpy(theta), range(3, 3 + len(counts))
    ours = along_axes(values, [sampled_splines(values, *pair) for pair in zip(sizes, counts, strict=True)])
    grid = np.stack(np.meshgrid(*(np.linspace(0, 1, size) for size in sizes), indexing="ij"), -1)
    np.testing.assert_allclose(ours, peer(grid), atol=1e-12)


@pytest.mark.parametrize(
    ("points", "counts", "complaint"),
    [
        (np.zeros((2, 5)), (4, 4), r"shaped \(n, 2\)"),
        (np.full((5, 2), np.nan), (4, 4), "from 0 to 1"),
        (np.full((5, 2), 3.0), (4, 4), "from 0 to 1"),
        (np.zeros((5, 256)), (2,) * 256, "over the limit"),
        (np.zeros((100_000, 10)), (4,) * 10, "over the limit"),
    ],
)
def test_bad_points_and_the_curse_of_dimensionality_are_refused(points, counts, complaint):
    with pytest.raises(PpoError, match=complaint):
        tensor_splines(points, counts)
