"""Live filters: blocks of any size, and no look past the latency."""

import tracemalloc

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from ppo import Filter, PpoError, live_hum, load, make_model
from ppo.models.live.layout import choose_layout
from ppo.models.normalisation import RecordingLevel
from ppo.shipped import FILTERS
from tests.inference.test_shipped import ecg_noise, vowels
from tests.signals import heartbeats, snr_db, white

LAYOUTS = [(32, 1), (32, 11), (32, 90), (256, 70), (256, 700)]
"""The sparsest frame and the latency, in samples."""


def stirred(sparsest, latency, offset_gain=1.0):
    torch.manual_seed(0)
    layout = choose_layout(sparsest, latency, 8, 3).model_copy(update={"memory": 12})
    model = make_model("live", latency=latency, layout=layout).eval().requires_grad_(False)
    for weight in model.parameters():
        weight += 0.1 * torch.randn_like(weight)
    model.normalisation = RecordingLevel(offset_gain, 0.0 if offset_gain else 0.5)
    return Filter(model, 1000.0)


def in_blocks(live, signal, seed=0, cuts=40):
    edges = np.sort(np.random.default_rng(seed).integers(0, signal.shape[-1], cuts))
    return np.concatenate([*map(live.push, np.split(signal, edges, -1)), live.flush()], -1)


@pytest.mark.parametrize("sparsest", [16, 64, 128, 4096])
def test_a_layout_keeps_within_any_latency_and_wastes_little_of_a_short_one(sparsest):
    for latency in [*range(1, 300), 511, 512, 1411, 10**6]:
        own = choose_layout(sparsest, latency, None, None).latency
        assert min(2 * latency / 3 - 1, 250) <= own <= latency  # Two hops, where three just do not fit.


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(3))
def test_any_cutting_gives_the_result_of_the_whole(layout, seed):
    filter_, random = stirred(*layout, offset_gain=seed % 2), np.random.default_rng(seed)
    signal = random.normal(50, 1, (2, random.integers(1, 3000)))
    signal[0, 100:400], signal[1, 7:8] = np.nan, np.inf
    whole = filter_(signal, axis=-1, strength=0.8)
    assert_allclose(in_blocks(filter_.live(axis=-1, strength=0.8), signal, seed), whole, atol=1e-4)
    assert_array_equal(whole[~np.isfinite(signal)], signal[~np.isfinite(signal)])
    assert np.isfinite(whole[np.isfinite(signal)]).all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_later_sample_changes_an_earlier_output(layout):
    filter_, signal = stirred(*layout), white((2, 3000))
    assert filter_.live().latency == filter_.latency <= layout[1]
    for first in (1, 1500, 1501 + filter_.model.hop // 2):
        for later in (1e6 * white((2, 3000), seed=1), np.nan, 0):
            changed, settled = np.where(np.arange(3000) < first, signal, later), max(first - filter_.latency, 0)
            assert_array_equal(filter_(changed)[:, :settled], filter_(signal)[:, :settled])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sample_by_sample_the_output_is_at_most_the_latency_behind(layout):
    live = stirred(*layout).live()
    counts = np.cumsum([len(live.push(sample)) for sample in white(2 * live.latency + 40)])
    assert (np.arange(1, len(counts) + 1) - counts).max() == live.latency


@pytest.mark.parametrize("layout", LAYOUTS)
def test_training_and_validation_see_what_a_user_gets(layout):
    filter_, signal = stirred(*layout), torch.randn(2, 1, 9000)
    filter_.block = 2048
    assert torch.allclose(filter_.model(signal), filter_(signal), atol=1e-4)
    assert torch.allclose(filter_.on_normalised(signal), filter_(signal), atol=1e-4)


@pytest.mark.parametrize(("unit", "offset"), [(1e-15, 0), (1e12, 0), (1e-3, 1e7)])
def test_units_and_offsets_do_not_matter(unit, offset):
    filter_, signal = stirred(32, 90), white(2000)
    assert_allclose((filter_(unit * signal + offset) - offset) / unit, filter_(signal), atol=1e-3)


@pytest.mark.parametrize("upset", ["silence", "gap", "louder", "quieter"])
@pytest.mark.parametrize(("name", "rate_hz"), [("ecg-live", 360), ("speech-live", 16_000)])
def test_a_shipped_one_comes_through(name, rate_hz, upset):
    filter_, clean = load(name), heartbeats(40) if rate_hz == 360 else vowels(12, rate_hz)
    noisy = clean + (ecg_noise(len(clean), 360) if rate_hz == 360 else 0.5 * clean.std() * white(len(clean)))
    length = len(clean) // 4
    before = {"silence": 0.0, "gap": np.nan, "louder": 1e-3, "quieter": 1e3}[upset]
    result = filter_(noisy * np.repeat([1 if upset in ("silence", "gap") else before, before, 1, 1], length), rate_hz)
    after, calm = slice(3 * length, None), filter_(noisy, rate_hz)
    assert snr_db(result[after], clean[after]) > snr_db(calm[after], clean[after]) - 0.5
    # Meanwhile it is no louder than its input.
    meanwhile = slice(2 * length + 20 * filter_.model.hop, 3 * length)
    assert result[meanwhile].std() < 1.5 * noisy[meanwhile].std()
    if upset == "silence":
        assert not result[2 * length - 2000 // (1 if rate_hz > 360 else 10) : 2 * length - 2 * filter_.latency].any()


@pytest.mark.parametrize("rate_hz", [125, 250, 360, 500, 2000])
def test_ecg_live_takes_any_usual_rate(rate_hz):
    clean, live = heartbeats(20, rate_hz), load("ecg-live").live(rate_hz)
    assert live.latency / rate_hz < 0.255 and FILTERS["ecg-live"].stat().st_size <= 1_500_000
    assert snr_db(in_blocks(live, clean + ecg_noise(len(clean), rate_hz) + 40), clean) > 10


@pytest.mark.parametrize("rate_hz", [8000, 16_000, 44_100])
def test_speech_live_takes_any_usual_rate(rate_hz):
    clean, live = vowels(3, rate_hz), load("speech-live").live(rate_hz)
    assert live.latency / rate_hz < 0.032 and FILTERS["speech-live"].stat().st_size <= 1_500_000
    assert snr_db(in_blocks(live, clean + clean.std() * white(len(clean))), clean) > 7


def test_relations_between_channels_hold_once_they_have_shown_and_while_they_last():
    filter_, (first, second) = stirred(32, 90), white((2, 3000))
    signal = np.stack([first, second, first + second])
    signal[2, 2500:] = 100 * white(500, seed=3)
    result = in_blocks(filter_.live(), signal)
    assert_allclose(result[0, 128:2500] + result[1, 128:2500], result[2, 128:2500], atol=1e-6)
    assert_allclose(result[:, 2500:], filter_(signal, relations=False)[:, 2500:], atol=1e-4)
    assert_allclose(result, filter_(signal), atol=1e-3)


def test_a_buffer_may_be_filled_again_and_time_may_come_first():
    filter_, signal, buffer = stirred(32, 90), white((640, 2)).astype(np.float32), np.empty((64, 2), np.float32)
    live, results = filter_.live(axis=0), []
    for block in signal.reshape(-1, 64, 2):
        buffer[:] = block
        results.append(live.push(buffer))
    result = np.concatenate([*results, live.flush()])
    assert result.dtype == np.float32
    assert_allclose(result, filter_(signal, axis=0), atol=1e-4)
    assert_allclose(np.concatenate([live.push(signal), live.flush()]), result, atol=1e-4)  # It starts anew.


@pytest.mark.parametrize("start", [lambda: stirred(32, 90).live(), lambda: live_hum(500)])
def test_memory_does_not_grow(start):
    live, block, sizes = start(), white((2, 512)), []
    tracemalloc.start()
    for _ in range(3):
        for _ in range(24):
            live.push(block)
        held = [live._inputs, *live._relations._inputs, *(live._state if isinstance(live._state, list) else ())]
        sizes.append((sum(one.untyped_storage().nbytes() for one in held), tracemalloc.get_traced_memory()[0]))
    tracemalloc.stop()
    assert sizes[2][0] < 1.1 * sizes[1][0] and sizes[2][1] < sizes[1][1] + 50_000


def test_what_cannot_be_done_is_refused():
    with pytest.raises(PpoError, match="--latency"):
        load("ecg").live()
    with pytest.raises(PpoError, match="pass --rate"):
        load("ecg-live").live()
    with pytest.raises(PpoError, match="axis=0"):
        stirred(32, 90).live().push(np.zeros((256, 2)))
    live = stirred(32, 90).live()
    live.push(np.zeros((2, 50)))
    for wrong in (np.zeros((3, 50)), np.zeros(50)):
        with pytest.raises(PpoError, match="does not go with the first"):
            live.push(wrong)


@pytest.mark.parametrize(("rate_hz", "mains_hz"), [(256, 50.1), (500, 59.9), (8000, 50.0)])
def test_hum_goes_at_once_whatever_the_cutting(rate_hz, mains_hz):
    clean = heartbeats(12, rate_hz) + 0.01 * white(12 * rate_hz) + 1000
    phase = 2 * np.pi * mains_hz * np.arange(len(clean)) / rate_hz
    noisy = clean + 0.3 * np.sin(phase) + 0.1 * np.cos(2 * phase)
    noisy[5 * rate_hz : 6 * rate_hz] = np.nan
    result = live_hum(rate_hz).push(noisy)
    assert len(result) == len(noisy) and np.isnan(result).sum() == rate_hz
    assert np.nanstd((result - clean)[2 * rate_hz :]) < 0.015
    assert_allclose(in_blocks(live_hum(rate_hz), noisy), result, atol=1e-9)


def test_a_signal_without_hum_is_left_alone():
    signal = np.stack([heartbeats(30, 500) + 0.02 * white(15_000), white(15_000, seed=1), np.zeros(15_000)])
    assert ((live_hum(500).push(signal) - signal).std(1) <= 0.01 * signal.std(1)).all()
