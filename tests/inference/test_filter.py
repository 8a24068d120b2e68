from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ppo import PpoError
from ppo.inference.filter import Filter
from ppo.models.level import measure
from ppo.models.po import PO
from tests.inference.filters import BY_POSITION, KINDS, RATE_HZ, WINDOW, make_filter, noisy_sine

every_kind = pytest.mark.parametrize("kind", KINDS + BY_POSITION)
seeded = settings(max_examples=6, derandomize=True, deadline=None, database=None)


def all_pass(window=WINDOW):
    return Filter(PO(window=window, threshold=0.0), RATE_HZ)


@every_kind
@seeded
@given(length=st.integers(1, 1000))
@example(length=1)
@example(length=2)
@example(length=101)
@example(length=WINDOW - 1)
def test_any_length_comes_back(kind, length):
    output = make_filter(kind)(noisy_sine(length))
    assert output.shape == (length,) and np.isfinite(output).all()


@pytest.mark.parametrize("window", [16, 17, WINDOW])
@pytest.mark.parametrize("length", [1, 2, 15, 101, WINDOW - 1, WINDOW, WINDOW + 1, 5000])
def test_windows_add_up_to_the_signal_without_lag(window, length):
    signal = noisy_sine(length, (2,))
    assert_allclose(replace(all_pass(window), block=1)(signal), signal, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@seeded
@given(exponent=st.floats(-30, 30))
@example(exponent=-9)
@example(exponent=6)
def test_output_scales_with_the_input(kind, exponent):
    signal, scale = noisy_sine(700), 10**exponent
    assert_allclose(make_filter(kind)(signal * scale) / scale, make_filter(kind)(signal), atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_an_offset_costs_no_precision(kind):
    signal = noisy_sine(700)
    assert_allclose(make_filter(kind)(signal * 1e-2 + 1e6) - 1e6, make_filter(kind)(signal) * 1e-2, atol=1e-6)


@every_kind
@settings(seeded, max_examples=3)
@given(blocks=st.floats(1.01, 3.5), seed=st.integers(0, 99), gap=st.integers(0, 300))
@example(blocks=3.5, seed=0, gap=0)
def test_block_size_does_not_matter(kind, blocks, seed, gap):
    small = replace(make_filter(kind), block=64)
    join = small.block_length(2)
    signal = noisy_sine(int(blocks * join), (2,), seed)
    signal[0, join - gap // 2 : join + gap // 2] = np.nan
    assert_allclose(small(signal), replace(small, block=2**30)(signal), atol=1e-4)


@every_kind
@pytest.mark.parametrize("value", [0.0, 0.1, -7e12, np.nan])
def test_a_constant_comes_back_unchanged(kind, value):
    signal = np.stack([np.full(300, value), noisy_sine(300)])
    output = make_filter(kind)(signal)
    # A live filter cannot know that it will stay constant, and so has rounding errors.
    assert_allclose(output[0], signal[0], rtol=1e-14 if make_filter(kind).latency else 0)
    assert_allclose(output[1], make_filter(kind)(signal[1]), atol=1e-5)


@every_kind
def test_gradients_are_finite_and_reach_the_input(kind):
    signal = torch.tensor(np.stack([noisy_sine(300), np.zeros(300)]), dtype=torch.float32)
    signal[0, 7] = torch.nan
    signal.requires_grad_()
    make_filter(kind)(signal).nan_to_num().sum().backward()
    assert signal.grad.isfinite().all() and signal.grad[0].abs().sum() > 0


@pytest.mark.parametrize("kind", ["fast", "ppo1/standard", "wiener"])
def test_gradient_matches_a_finite_difference(kind):
    signal, direction, probe = torch.from_numpy(noisy_sine(400, (3,)))
    (gradient,) = torch.autograd.grad(make_filter(kind)(signal.requires_grad_()) @ probe, signal)
    above, below = (make_filter(kind)(signal.detach() + step * direction) @ probe for step in (1e-3, -1e-3))
    assert float(gradient @ direction) == pytest.approx(float(above - below) / 2e-3, rel=0.02)


@every_kind
def test_gaps_stay_gaps_and_stay_local(kind):
    whole = noisy_sine(20_000)
    signal = whole.copy()
    signal[[100, 101, 102]] = np.nan, np.inf, -np.inf
    output = make_filter(kind)(signal)
    assert_array_equal(output[100:103], signal[100:103])
    assert np.isfinite(output).sum() == len(signal) - 3
    assert np.abs(output - make_filter(kind)(whole))[1000:].mean() < 2e-3


def test_float32_on_an_offset_is_as_exact_as_float64():
    signal = (noisy_sine(700) + 1e5).astype(np.float32)
    assert_allclose(
        make_filter("wiener")(signal), make_filter("wiener")(signal.astype(float)), rtol=0, atol=2**-8 + 1e-5
    )


@pytest.mark.parametrize("shape", [(2, 20_000), (300, 100)])
def test_threads_change_nothing(shape):
    small, signal, before = (
        replace(make_filter("wiener"), block=1000),
        noisy_sine(shape[1], shape[:1]),
        torch.get_num_threads(),
    )
    try:
        torch.set_num_threads(1)
        expected = small(signal)
        torch.set_num_threads(3)
        assert_allclose(small(signal), expected, atol=1e-6)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_a_gap_in_a_drifting_signal_leaves_no_dent():
    signal = np.linspace(-100, 100, 4000)
    holed = signal.copy()
    holed[3500:3520] = np.nan
    assert np.nanmax(np.abs(make_filter("wiener")(holed) - make_filter("wiener")(signal))) < 0.5


@pytest.mark.parametrize("kind", ["wiener", "ppo1"])
def test_nothing_crosses_a_break(kind):
    signal = torch.from_numpy(noisy_sine(900, (1,)))
    changed = torch.cat([signal[:, :401], signal[:, 401:].flip(1)], dim=1)
    one, other = (
        torch.cat(list(make_filter(kind).stream(x.split(97, 1), 900, measure([x]), breaks=[401])), 1)
        for x in (signal, changed)
    )
    assert one.shape == signal.shape
    assert_allclose(one[:, :401], other[:, :401], atol=1e-6)


def test_one_window_is_given_to_the_model_as_it_is():
    made, signal = make_filter("ppo1/standard"), torch.from_numpy(noisy_sine(WINDOW, (3,)))
    center, scale = made.model.normalisation.center, made.model.normalisation.scale
    assert_allclose(made(signal), made.model(((signal - center) / scale).float()) * scale + center, atol=1e-6)


def test_leading_axes_are_recordings_of_their_own():
    signal = noisy_sine(500, (2, 3)) * np.array([1, 1e3, 1e-3])[:, None]
    output = make_filter("wiener")(signal)
    assert_allclose(output[1, 2], make_filter("wiener")(signal[1, 2]), atol=1e-8)


def test_a_swapped_axis_is_caught_before_allocating():
    made, signal = make_filter("wiener"), noisy_sine(1000, (2,))
    with pytest.raises(PpoError, match="transpose it or pass axis=0"):
        made(np.broadcast_to(np.int16(1), (10**11, 2)))
    assert_allclose(made(signal.T, axis=0), made(signal).T, atol=1e-6)
    assert made(signal.T, axis=-1).shape == (1000, 2)


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_integers_keep_their_units_and_never_wrap(convert):
    signal = np.where(np.sin(0.1 * np.arange(600)) > 0, 32767, -32768).astype(np.int16)
    signal[:50] = 20_000
    output = np.asarray(make_filter("wiener")(convert(signal)))
    assert output.dtype == np.float32 and output.max() > 32767
    assert_allclose(output, make_filter("wiener")(signal.astype(float)), atol=0.1)


def test_each_kind_of_array_comes_back_as_itself():
    made, signal = make_filter("wiener"), noisy_sine(200)
    expected = made(signal)
    series = made(pd.Series(signal, index=np.arange(200) / 10, name="lead"))
    assert series.name == "lead" and series.index[1] == 0.1
    frame = made(pd.DataFrame({"a": signal, "b": signal}), axis=0)
    assert list(frame) == ["a", "b"]
    listed = made(signal.tolist())
    assert isinstance(listed, list)
    for output in (series, frame["b"], listed, made(signal.astype(">f8")), made(signal[::-1].copy()[::-1])):
        assert_allclose(output, expected, atol=1e-6)
    assert made(np.ma.masked_greater(signal, 1)).count() == (signal <= 1).sum()
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        assert made(torch.tensor(signal, dtype=dtype)).dtype == dtype
    assert_array_equal(signal, noisy_sine(200))


@pytest.mark.parametrize(
    ("signal", "options", "message"),
    [
        (np.zeros(0), {}, "at least one sample"),
        (np.zeros((2, 0)), {}, "at least one sample"),
        (3.0, {}, "at least one sample"),
        (np.zeros(9, complex), {}, "complex"),
        ("a.wav", {}, "array of numbers"),
        ([[1, 2], [3]], {}, "rectangular"),
        (np.zeros(9), {"axis": 1}, "no axis 1"),
        (np.zeros(9), {"strength": 1.5}, "between 0 and 1"),
        (np.zeros(9), {"strength": np.nan}, "between 0 and 1"),
        (np.zeros(9), {"rate": 0}, "positive"),
        (np.zeros(9), {"rate": 250}, "360 Hz and the signal is at 250 Hz.*--resample"),
        (np.zeros(9), {"resample": True}, "needs the signal's rate"),
        (np.zeros(9), {"rate": 5e8, "resample": True}, "times apart"),
        (torch.arange(9.0, requires_grad=True), {"rate": 250, "resample": True}, "not differentiable"),
        (np.array([1e200, -1e200]), {}, "too large"),
    ],
)
def test_bad_input_is_refused(signal, options, message):
    with pytest.raises(PpoError, match=message):
        make_filter("wiener")(signal, **options)


@pytest.mark.parametrize("rate", [100, 12.5, 0.1, 500e6])
def test_no_rate_is_special(rate):
    made, signal = make_filter("wiener"), noisy_sine(300)
    assert_array_equal(replace(made, rate_hz=rate)(signal, rate=rate), made(signal))


@pytest.mark.parametrize("rate", [12.5, 250, 1000, 44_100])
@pytest.mark.parametrize("length", [1, 101, 3000])
def test_resampling_goes_there_and_back(rate, length):
    signal = np.sin(2 * np.pi * min(rate, RATE_HZ) / 100 * np.arange(length) / rate + 1) + np.array([[0], [1e6]])
    assert_allclose(all_pass()(signal, rate=rate, resample=True), signal, atol=0.01, rtol=0)


def test_resampling_shows_the_model_its_own_rate():
    # 0.1 radians a sample at 360 Hz is what the filter passes.
    clean = np.sin(0.4 * np.arange(2000))
    clean[900] = np.nan
    assert np.nanstd(make_filter("wiener")(clean, rate=90, resample=True)) > 0.6
    assert np.nanstd(make_filter("wiener")(clean)) < 0.3


def test_strength_blends_from_the_input():
    made, signal = make_filter("wiener"), noisy_sine(300).astype(np.float32)
    assert_array_equal(made(signal, strength=0), signal)
    assert_allclose(made(signal, strength=0.25), 0.75 * signal + 0.25 * made(signal), atol=1e-6)


def test_weights_show_what_is_kept():
    signal = np.sin(2 * np.pi * 8 / WINDOW * np.arange(3 * WINDOW))
    weights = Filter(PO(window=WINDOW, threshold=0.5)).weights(np.stack([signal, signal]))
    assert weights.shape[0] == 2 and weights.shape[2] == 5
    assert_array_equal(weights.sum(axis=1), 1)
    assert make_filter("fast").weights(torch.from_numpy(signal)).shape[0] == 17
    with pytest.raises(PpoError, match="no weights"):
        make_filter("dae1").weights(signal)


@pytest.mark.cuda
@every_kind
def test_runs_on_the_device_of_its_input(kind):
    signal = torch.from_numpy(noisy_sine(1000, (2,)))
    signal[0, 5] = torch.nan
    output = make_filter(kind)(signal.cuda())
    assert output.is_cuda
    assert_allclose(output.cpu(), make_filter(kind)(signal), atol=1e-2)
