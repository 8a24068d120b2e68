import numpy as np
import pytest

from ppo.inference.model_file import load
from ppo.io import write_signal
from tests.evaluation.test_comparison import rows_of


def test_a_model_file_scores_as_it_denoises_in_the_recordings_own_units(ppo, paper_run, tmp_path):
    model = paper_run.trial("po-all_outliers_standard").model
    clean = 3 + np.sin(np.arange(8000) / 9)
    noisy = clean + 0.3 * np.random.default_rng(0).normal(size=8000)
    for name, signal in (("clean", clean), ("noisy", noisy)):
        write_signal(tmp_path / f"{name}.wav", signal[None], 8000)
    data = ["--data", tmp_path / "clean.wav", "--noisy", tmp_path / "noisy.wav"]
    assert ppo("evaluate", model, *data, "-o", tmp_path / "out.csv").returncode == 0
    (row,) = rows_of(tmp_path / "out.csv")
    assert float(row["eval_nmse"]) == pytest.approx(np.mean((load(model)(noisy) - clean) ** 2) / clean.var(), rel=0.02)
    assert row["val_mse"] == row["margin_db"] == ""


def test_a_run_stands_for_its_chosen_models_and_stays_as_it_was(ppo, run, melodies, tmp_path):
    before, table = run.results.read_bytes(), tmp_path / "pink.csv"
    for _ in range(2):
        assert ppo("evaluate", run.path, "--data", melodies, "--noise", "pink", "-o", table).returncode == 0
    assert [row["kind"][:3] for row in rows_of(table)] == [record.trial.model.name[:3] for record in run.chosen()]
    assert run.results.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "pass --data"),
        (["--data", "DATA"], "say what the noise is"),
        (["--data", "DATA", "--noise", "white", "--rate", "4000"], "trained at 8000 Hz"),
        (["--data", "DATA", "--noise", "white", "-o", "MODEL"], "not a table of results"),
    ],
)
def test_mistakes_get_one_line(ppo, run, melodies, options, cause):
    model = run.trial(run.chosen()[0].trial.id).model
    ended = ppo("evaluate", model, *({"DATA": melodies, "MODEL": model}.get(word, word) for word in options))
    assert ended.returncode == 1 and cause in ended.stderr and ended.stderr.count("\n") == 1
