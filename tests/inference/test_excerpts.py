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


def test_a_long_file_is_sampled_from_end_to_end_with_its_rare_event(tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "MAX_SAMPLES", 3200)
    signal = np.arange(300_000.0) + 0.5
    signal[123_456] = -1
    write_signal(tmp_path / "a.npy", signal, None)
    (row,) = excerpts.excerpts(open_signal(tmp_path / "a.npy")).values()
    assert len(row) == 3200 and (row[0], row[-1], row.min()) == (signal[0], signal[-1], -1)
