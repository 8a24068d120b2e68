import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch

from ppo.data.manifest import listed_files
from ppo.io import open_signal, write_signal


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "workflows" / "benchmarks")
    return import_module


def test_the_score_is_the_mean_over_recordings_in_db(script):
    clean = torch.ones(2, 100)
    pairs = [(clean + torch.tensor([[0.1], [0.01]]), clean), (torch.full((1, 9), 2.0), torch.ones(1, 9))]
    assert script("quality_peers").output_snr_db(lambda noisy, _: noisy, pairs) == pytest.approx(20, abs=1e-3)


def test_ideal_weights_remove_but_never_amplify(script):
    ideal = script("quality_peers").ideal_weights
    clean = torch.randn(1, 500)
    torch.testing.assert_close(ideal(64, 3 * clean, clean), clean)
    torch.testing.assert_close(ideal(64, clean / 2, clean), clean / 2)


def test_noisy_copies_hold_only_the_named_groups(script, tmp_path):
    tone = np.sin(np.arange(20_000, dtype=np.float32))[None]
    for group in "abc":
        write_signal(tmp_path / "clean" / group / "take.wav", tone, 100)
    script("quality").write_noisy_copies(tmp_path / "clean", ["a", "c"], 5.0, tmp_path / "noisy")
    copies = [file.path for file in listed_files(tmp_path / "noisy")]
    first, second = (open_signal(path).read() - tone for path in copies)
    assert [path.parent.name for path in copies] == ["a", "c"]
    assert 10 * np.log10(tone.var() / first.var()) == pytest.approx(5, abs=0.2)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05


def test_a_generated_row_is_scored_and_then_reused(script, tmp_path, monkeypatch, capsys):
    pytest.importorskip("noisereduce")
    monkeypatch.setattr(script("quality_signals"), "RECORDINGS", 3)
    monkeypatch.setattr(script("quality_peers"), "EXCERPT", {"samples": 4096, "longest": 4096})
    monkeypatch.setattr(sys, "argv", ["quality.py", "-o", str(tmp_path), "--rows", "steps", "--peers-only"])
    script("quality").main()
    table, result = capsys.readouterr().out, json.loads((tmp_path / "quality.json").read_bytes())["steps"]
    snr_db = result["snr_db"]
    assert snr_db["noisy"] == pytest.approx(10, abs=0.2)
    assert snr_db["gain"] < snr_db["noisereduce+clip"] < snr_db["ideal"]
    assert result["best_classical"] == "shrinkage" and f"**{snr_db['shrinkage']:.2f}**" in table

    monkeypatch.setattr(script("quality"), "run", None)
    monkeypatch.setattr(script("quality_peers"), "tune_noisereduce", None)
    script("quality").main()
    assert capsys.readouterr().out == table
