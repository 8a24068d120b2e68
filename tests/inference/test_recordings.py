"""MNE's and ObsPy's objects go in and come back as the same kind."""

import numpy as np
import obspy
import pytest

import ppo
from tests.io.files import noise
from tests.io.saved import codes
from tests.own_model import Mixer

CLEAN = np.sin(np.arange(4000) / [[9], [14]])
NOISY = CLEAN + 0.2 * noise(2, 4000)


@pytest.fixture
def raw():
    mne = pytest.importorskip("mne")
    mne.set_log_level("error")
    info = mne.create_info(["Cz", "STI 014", "Pz"], 200, ["eeg", "stim", "eeg"])
    raw = mne.io.RawArray(np.insert(1e-5 * NOISY, 1, codes(4000) + noise(4000) / 99, 0), info, first_samp=77)
    return raw.set_annotations(mne.Annotations([2, 10], [1, 0], ["blink", "EDGE boundary"]))


def test_raw_epochs_and_evoked(raw):
    import mne

    epochs = mne.make_fixed_length_epochs(raw, 2, reject_by_annotation=False)
    for given in (raw, epochs, epochs.average("all")):
        result, before = ppo.denoise(given), given.get_data()
        assert type(result) is type(given) and result.ch_names == given.ch_names
        np.testing.assert_array_equal(result.get_data()[..., 1, :], before[..., 1, :])
        assert np.diff(result.get_data()[..., 0, :]).std() < 0.6 * np.diff(before[..., 0, :]).std()
    result = ppo.denoise(raw)
    assert (result.first_samp, result.annotations) == (77, raw.annotations)
    np.testing.assert_array_equal(raw.get_data("eeg"), 1e-5 * NOISY)
    assert np.std(1e5 * result.get_data("eeg") - CLEAN) < 0.06
    with pytest.raises(ppo.PpoError, match="states 200 Hz"):
        ppo.denoise(raw, 100)


def test_a_trace_and_a_stream_with_a_gap_and_two_rates(tmp_path):
    data = np.rint(1000 * NOISY).astype("i4")
    traces = [
        obspy.Trace(row, {"channel": name, "sampling_rate": hz})
        for row, name, hz in zip(data, "ZN", (100, 20), strict=True)
    ]
    obspy.Stream(traces).write(tmp_path / "a.mseed", "MSEED")
    stream = obspy.read(tmp_path / "a.mseed")
    result, accounts = ppo.denoise(stream, return_account=True)
    assert list(map(str, result)) == list(map(str, stream)) and len(accounts) == 2
    assert np.std([trace.data for trace in result] - 1000 * CLEAN) < 60
    result.write(tmp_path / "b.mseed", "MSEED")
    stream[0].data = np.ma.masked_where(np.arange(4000) // 100 == 7, stream[0].data)
    assert ppo.denoise(stream[0]).data.mask.sum() == 100


def test_a_trained_filter_checks_the_rate_and_matches_channels_by_name(raw):
    joint = ppo.Filter(Mixer(channels=("Pz", "Cz")).requires_grad_(False), 200.0)
    np.testing.assert_allclose(joint(raw.copy().crop(0, 9)).get_data(["Pz", "Cz"]), joint(1e-5 * NOISY[::-1, :1801]))
    with pytest.raises(ppo.PpoError, match="trained at 200 Hz and the signal is at 100 Hz"):
        ppo.Filter(Mixer(), 200.0)(obspy.Trace(NOISY[0], {"sampling_rate": 100}))
