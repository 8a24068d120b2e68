import csv
import shutil

import numpy as np
import pytest
from scipy.stats import ttest_ind

from ppo import Run
from ppo.evaluation.bootstrap import Bootstrap
from ppo.evaluation.margins import Merit
from ppo.evaluation.metrics import ratio
from tests.runs.made_up import made_up_run
from tests.runs.test_growth import grow


def merit(by_seed, by_group=0.0):
    groups = np.arange(20)
    columns = [(np.full(20, value) + by_group * (groups % 2), np.ones(20)) for value in by_seed]
    return Merit.of(Bootstrap(groups.astype(str)), ratio, columns)


def test_a_margin_between_seeds_has_welchs_interval_and_what_both_share_cancels():
    first, second = [10.0, 10.4, 10.1], [9.0, 9.9]
    expected = ttest_ind(first, second, equal_var=False).confidence_interval()
    assert merit(first, 50).lead_over(merit(second, 50)) == pytest.approx((0.71667, *expected), abs=1e-4)
    assert merit(first, 50).lead_over(merit(second)).high - merit(first, 50).lead_over(merit(second)).low > 15


def test_one_lucky_seed_does_not_choose_the_settings(tmp_path):
    scores = {"1_seed0": 0.1, "1_seed1": 0.9, "2_seed0": 0.4, "2_seed1": 0.3, "3_seed0": 0.2, "3_seed1": None}
    named = {f"ppo1_outliers_level_lr{name}": score for name, score in scores.items()}
    (seeds,) = made_up_run(tmp_path, named, learning_rates=[1, 2, 3], seeds=[0, 1]).choices()
    assert [record.val_mse for record in seeds] == [0.3, 0.4]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    twins = [{"name": "ppo", "depth": 1}, {"name": "ppo1", "label": "twin"}]
    models = [*twins, {"name": "dae", "width": [8, 9], "learning_rates": 1e-6}]
    training = {"batch_size": [24, 48]}
    return grow(tmp_path_factory.mktemp("seeds"), 3, training, models=models, seeds=[0, 1, 2])[0]


def test_results_give_mean_and_spread_and_name_the_ties(run, ppo):
    said = ppo("evaluate", run.path).stdout
    assert "ppo-depth1 cannot be told apart from twin." in said and "\N{PLUS-MINUS SIGN}" in said
    results, trials = Run(run.path).results().set_index("model"), Run(run.path).trials()
    best = results.loc["ppo-depth1"]
    size = trials.set_index("trial").batch_size[best.trial]
    own = trials[(trials.model == "ppo") & (trials.batch_size == size)].val_snr_db
    assert (best.seeds, best.val_mean, best.val_std) == pytest.approx((3, own.mean(), own.std())) and own.std() > 0
    assert best.val_snr_db == own.max() and best.eval_std > 0 and "dae" not in best.tied_with
    assert results.behind_first.iloc[-1] == pytest.approx(results.eval_mean.iloc[0] - results.eval_mean.iloc[-1])
    with run.trial_table.open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(trials) == 25 and list(rows[0]) == list(trials)
    assert set(trials.model) == {"ppo", "twin", "dae", "gain"} and trials.chosen.sum() == 5


def test_the_report_plots_each_axis(run, ppo):
    assert ppo("report", run.path).returncode == 0
    page = run.report.read_text()
    assert all(f"Validation score against {name}" in page for name in ("width", "batch size"))
    assert "against learning rate" not in page and "Cannot be told apart from" in page


def test_evaluate_gives_the_paired_margin_of_files_and_of_runs(run, ppo, tmp_path):
    files = [tmp_path / f"{name}.safetensors" for name in ("dae", "ppo")]
    for file in files:
        ppo("best", run.path, "-o", file, "--model", file.stem)
    snr_db = Run(run.path).results().groupby("kind").output_snr_db.first()
    said = ppo("evaluate", *files, "--data", run.path).stdout
    assert f"{files[1]} is {snr_db['ppo'] - snr_db['dae']:.2f} dB ahead of {files[0]} (paired 95%" in said
    assert "the gap is clear" in said
    said = ppo("evaluate", run.path, shutil.copytree(run.path, tmp_path / "twin")).stdout
    assert "is 0.00 dB ahead of" in said and "they cannot be told apart" in said
    other, _ = grow(tmp_path / "other", 1, seed=1)
    assert "may have seen its evaluation part" in ppo("evaluate", *files, "--data", other.path).stderr
