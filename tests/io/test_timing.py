import numpy as np
import pytest

from ppo.io.timing import Clock
from tests.io.files import noise


def timing(times, piece=3001):
    clock = Clock()
    for start in range(0, len(times), piece):
        clock.add(np.asarray(times[start : start + piece], float))
    return clock.timing(1.0)


@pytest.mark.parametrize("rate_hz", [0.1, 1 / 3, 12.5, 128, 256, 360, 800, 990, 1000, 1024, 4000])
@pytest.mark.parametrize("decimals", [3, 6])
def test_rounded_stamps_give_the_true_rate_and_no_jump(rate_hz, decimals):
    result = timing(np.round(np.arange(20_000) / rate_hz + 7.0003, decimals))
    assert (result.rate_hz, result.breaks) == (rate_hz, ())


def test_stamps_in_whole_seconds():
    result = timing(np.floor(np.r_[37:1500, 2011:3000] / 100))
    assert (result.rate_hz, result.breaks) == (100, (1463,))


@pytest.mark.parametrize("seed", range(5))
def test_jitter_is_no_jump(seed):
    times = (np.arange(10_000) + 0.1 * noise(10_000, seed=seed)) / 50
    times[7000:] += 1
    assert (timing(times).rate_hz, timing(times).breaks) == (50, (7000,))


@pytest.mark.parametrize("share", [0.001, 0.05])
def test_dropped_rows_are_jumps_and_do_not_lower_the_rate(share):
    rows = np.flatnonzero(np.random.default_rng(0).random(10_000) > share)
    result = timing(np.round(rows / 100, 2))
    assert (result.rate_hz, result.breaks) == (100, tuple(np.flatnonzero(np.diff(rows) > 1) + 1))


def test_restarts_missing_stamps_and_newest_first():
    times = np.r_[0:50, 0:50] / 10
    times[20] = np.nan
    assert (timing(times).rate_hz, timing(times).breaks) == (10, (50,))
    assert timing(np.arange(50)[::-1] / 10).rate_hz == 10


@pytest.mark.parametrize(
    "steps",
    [
        np.random.default_rng(0).exponential(size=999),
        np.r_[[1.0] * 5000, [0.5] * 5000],
        np.tile([1e-4] * 9 + [0.1], 99),
        [0] * 9,
    ],
    ids=["events", "rate changes", "packets", "constant"],
)
def test_uneven_stamps_give_no_rate(steps):
    result = timing(np.cumsum(steps))
    assert result.rate_hz is None
    assert "--rate" in result.notes[0]
