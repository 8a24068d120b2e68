from math import log10
from statistics import median

import pytest

from ppo.runs.plan import Plan, queue_trials
from ppo.runs.records import TrialRecord
from ppo.study.schema import AshaSpec
from ppo.sweep.asha import goes_on
from ppo.sweep.search import Waiting
from tests.runs.made_up import amend, made_up_run


def rates(run):
    return [trial.learning_rate for trial in Plan(run.study).asked if trial.model.learns]


def test_random_draws_are_log_uniform_and_follow_the_seed(tmp_path):
    settings = {"search": {"kind": "random", "samples": 400}, "learning_rates": [1e-5, 1e-1]}
    first, again, other = (rates(made_up_run(tmp_path, seed=seed, **settings)) for seed in (0, 0, 1))
    assert first == again != other and len(set(first)) == 400
    assert min(first) >= 1e-5 and max(first) <= 1e-1 and median(map(log10, first)) == pytest.approx(-3, abs=0.3)


def test_only_trials_that_are_not_done_are_queued_again(tmp_path):
    run = made_up_run(tmp_path, learning_rates=[1, 2, 3, 4, 5])
    names = [trial.id for trial in queue_trials(run).left]
    for name, state in zip(names, ["finished", "stopped", "diverged", "failed", "running"], strict=False):
        amend(run, name, state=state)
    assert [trial.id for trial in queue_trials(run).left] == names[3:]
    assert {run.trial(name).read().state for name in names[3:]} == {"queued"}


def test_optuna_closes_in_on_the_best_rate_although_it_restarts_before_every_trial(tmp_path):
    pytest.importorskip("optuna")
    run = made_up_run(tmp_path, search={"kind": "optuna", "samples": 30}, learning_rates=[1e-6, 1])
    misses = []
    while trial := Waiting(run).take([]):
        if not trial.model.learns:
            amend(run, trial.id, state="finished")
            continue
        misses.append(abs(log10(trial.learning_rate) + 4))
        amend(run, trial.id, state="diverged" if trial.learning_rate > 0.1 else "finished", val_mse=misses[-1])
    # Random draws miss by 1.5 decades in the median.
    assert len(misses) == 30 and median(misses[10:]) < 0.6


def test_optuna_waits_for_results_before_it_asks_for_more(tmp_path):
    run = made_up_run(tmp_path, search={"kind": "optuna", "samples": 6}, learning_rates=[1e-6, 1])
    waiting, running = Waiting(run), []
    while trial := waiting.take(running):
        running.append(trial)
    assert [trial.model.label for trial in running] == ["ppo1", "ppo1", "gain"] and len(waiting) == 4


def test_asha_ranks_a_trial_only_within_its_group_and_never_changes_its_answer(tmp_path):
    run = made_up_run(tmp_path, models=["ppo1", "dae1"], noises=["clean", "outliers"], learning_rates=[1, 2, 3])
    trials = {trial.id: trial for trial in run.study.grid()}

    def passes(name, val_mse, epoch=2):
        record = TrialRecord(trial=trials[name], epoch=epoch, val_mse=val_mse)
        return goes_on(run, record, AshaSpec(grace_epochs=2, reduction=3))

    assert passes("ppo1_clean_level_lr1", 0.2)
    assert not passes("ppo1_clean_level_lr2", 0.3)
    assert passes("ppo1_clean_level_lr3", 0.1)
    assert passes("ppo1_outliers_level_lr1", 5.0) and passes("dae1_clean_level_lr1", 5.0)
    assert passes("ppo1_clean_level_lr1", 0.2)  # again, after a resume
    assert passes("ppo1_clean_level_lr3", 0.1, epoch=6) and passes("ppo1_clean_level_lr1", 0.2, epoch=5)
    assert not passes("ppo1_clean_level_lr1", 0.2, epoch=6)


AXES = {"models": [{"name": "ppo", "depth": [1, 2, 3, 4, 6, 8], "width": [8, 16, 32, 64, 128]}]}


@pytest.mark.parametrize("kind", ["random", "optuna"])
def test_a_search_covers_every_axis_repeats_no_point_and_gives_each_its_seeds(tmp_path, kind):
    pytest.importorskip("optuna")
    training = {"batch_size": [4, 8], "l2": [0, 1e-3]}
    run = made_up_run(tmp_path, search={"kind": kind, "samples": 30}, seeds=[0, 1], training=training, **AXES)
    misses = []
    while trial := Waiting(run).take([]):
        point = trial.point
        misses += [abs(point["depth"] - 6) + abs(log10(point["width"] / 16)) * 3] if trial.model.learns else []
        amend(run, trial.id, state="finished", val_mse=misses[-1])
    learned = [record.trial for record in run.trials() if record.trial.model.learns]
    assert len(learned) == 60 and len({trial.settings_key for trial in learned}) == 30
    assert all(len({trial.point[key] for trial in learned}) > 1 for key in ("depth", "width", "batch_size", "l2"))
    assert {trial.model.label for trial in learned} == {"ppo"}
    # Over six seeds, random draws missed by 3.4 to 4.0 in the median, and Optuna by 2.0 to 2.9.
    assert (median(misses[20:]) < 3.2) == (kind == "optuna")


def test_a_search_of_a_small_grid_ends_with_it_and_more_samples_keep_the_earlier(tmp_path):
    def planned(samples):
        run = made_up_run(tmp_path, search={"kind": "random", "samples": samples}, **AXES)
        return [trial for trial in queue_trials(run).asked if trial.model.learns]

    few, many = planned(5), planned(100)
    assert many[:5] == few and len({trial.settings_key for trial in many}) == len(many) == 30


def test_asha_compares_depths_with_each_other_but_only_under_one_seed(tmp_path):
    run = made_up_run(tmp_path, models=[{"name": "ppo", "depth": [1, 2]}], seeds=[0, 1])
    trials, asha = {trial.id: trial for trial in run.study.grid()}, AshaSpec(grace_epochs=2, reduction=2)
    scores = {"1_outliers_level_seed0": 0.1, "2_outliers_level_seed0": 0.2, "2_outliers_level_seed1": 0.3}
    records = [TrialRecord(trial=trials[f"ppo-depth{name}"], epoch=2, val_mse=mse) for name, mse in scores.items()]
    assert [goes_on(run, record, asha) for record in records] == [True, False, True]
