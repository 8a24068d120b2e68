import numpy as np
import pytest

from ppo.evaluation.bootstrap import Bootstrap
from ppo.evaluation.metrics import ratio


def test_intervals_cover_the_truth_though_windows_of_a_group_are_alike():
    groups, random = np.repeat(np.arange(40), 25), np.random.default_rng(0)
    bootstrap, ones = Bootstrap(groups.astype(str)), np.ones(len(groups))
    errors = (5 + random.normal(size=40)[groups] + 0.1 * random.normal(size=len(groups)) for _ in range(300))
    intervals = [bootstrap.estimate(ratio, error, ones) for error in errors]
    assert 0.9 < np.mean([low < 5 < high for _, low, high in intervals]) < 0.98


@pytest.mark.parametrize(("count", "said"), [(1, "one group"), (2, "only 2 groups"), (3000, "3,000 evaluation groups")])
def test_it_says_what_it_resampled(count, said):
    errors = np.random.default_rng(0).normal(5, 1, 6000)
    bootstrap = Bootstrap([str(window * count // 6000) for window in range(6000)])
    _, low, high = bootstrap.estimate(ratio, errors, np.ones(6000))
    assert said in bootstrap.method
    # Drawing groups and then stretches counts the spread within groups twice, which errs on the wide side.
    assert 0.6 < (high - low) / (2 * 1.96 / 6000**0.5) < (2.5 if count == 2 else 1.4)


def test_two_groups_that_differ_give_an_interval_that_spans_them():
    estimate = Bootstrap(["a"] * 50 + ["b"] * 50).estimate(ratio, np.repeat([1.0, 3.0], 50), np.ones(100))
    assert estimate == (2, 1, 3)


def test_a_few_windows_have_no_interval_and_silence_no_figure():
    assert Bootstrap(["a"] * 4).estimate(ratio, np.ones(4), np.ones(4)) == (1, None, None)
    assert Bootstrap(["a", "b"]).estimate(ratio, np.ones(2), np.zeros(2)) is None
