import json

import pytest

from ppo.errors import PpoError
from ppo.io import find_signals, write_signal
from tests.io.files import noise


def test_only_signals_are_listed_and_each_once(tmp_path):
    signals = [tmp_path / name for name in ("a.WAV", "b/100.hea", "b/c.txt", "b/d.dat")]
    for path in (*signals, tmp_path / "._a.wav", tmp_path / ".cache/a.wav", tmp_path / "run/dataset.h5"):
        write_signal(path, noise(9), 100)
    for name in ("README.txt", "LICENSE", "notes.txt", "about the 2 runs.txt", "b/100.atr", "run/run.json"):
        (tmp_path / name).write_text("Recorded in the lab on 2 May.\n")
    (tmp_path / "b/up").symlink_to(tmp_path)
    assert find_signals(tmp_path) == signals
    assert find_signals(tmp_path / "b/100") == [signals[1]]


def test_nothing_to_find(tmp_path):
    with pytest.raises(PpoError, match="no signal files"):
        find_signals(tmp_path)
    with pytest.raises(PpoError, match="no such file"):
        find_signals(tmp_path / "a.wav")


def test_inspect_a_file(tmp_path, ppo):
    (tmp_path / "a.csv").write_text("[b]x\x1b,y (mV)\n1.5,2\n0.5,3\n")
    shown = ppo("inspect", tmp_path / "a.csv").stdout
    assert "[b]x\\x1b, y (mV)\n" in shown
    assert "give --rate" in shown
    report = json.loads(ppo("inspect", tmp_path / "a.csv", "--json", "--rate", 0.5, "--columns", "Y").stdout)
    assert (report["rate_hz"], report["samples"], report["channels"], report["seconds"]) == (0.5, 2, ["y (mV)"], 4)


def test_inspect_a_folder_reports_a_bad_file_and_goes_on(tmp_path, ppo):
    (tmp_path / "a.wav").write_text("not audio")
    write_signal(tmp_path / "b.wav", noise(9), 100)
    result = ppo("inspect", tmp_path, "--json")
    bad, good = json.loads(result.stdout)
    assert (result.returncode, result.stderr.count("\n"), good["samples"]) == (1, 1, 9)
    assert "a.wav is damaged" in bad["error"]
