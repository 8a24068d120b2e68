import numpy as np
from numpy.testing import assert_array_equal

from ppo.inference import excerpts
from ppo.io import open_signal, write_signal


def test_a_short_file_is_taken_whole_but_for_gaps_and_flat_channels(tmp_path):
    signal = np.stack([np.ones(101), np.sin(np.arange(101.0))])
    signal[1, 5] = np.nan
    write_signal(tmp_path / "a.npy", signal, None)
    (row,) = excerpts.excerpts(open_signal(tmp_path / "a.npy")).values()
    assert_array_equal(row, np.delete(signal[1], 5))


def test_a_long_file_is_sampled_from_end_to_end(tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "MAX_SAMPLES", 1600)
    write_signal(tmp_path / "a.npy", np.sqrt(np.arange(300_000.0)), None)
    (row,) = excerpts.excerpts(open_signal(tmp_path / "a.npy")).values()
    places = np.rint(row**2)
    assert len(places) == 1600 and places[0] == 0 and places[-1] > 299_900
    assert (np.diff(places) > 1).sum() == excerpts.PIECES - 1
