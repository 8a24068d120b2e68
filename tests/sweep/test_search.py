from math import log10
from statistics import median

import pytest

from ppo.runs.records import TrialRecord
from ppo.study.schema import AshaSpec
from ppo.sweep.asha import goes_on
from ppo.sweep.search import next_trial, planned_trials, queue_trials
from tests.runs.made_up import amend, made_up_run


def rates(run):
    return [trial.learning_rate for trial in planned_trials(run.study) if trial.model.learns]


def test_random_draws_are_log_uniform_and_follow_the_seed(tmp_path):
    settings = {"search": {"kind": "random", "samples": 400}, "learning_rates": [1e-5, 1e-1]}
    first, again, other = (rates(made_up_run(tmp_path, seed=seed, **settings)) for seed in (0, 0, 1))
    assert first == again != other and len(set(first)) == 400
    assert min(first) >= 1e-5 and max(first) <= 1e-1 and median(map(log10, first)) == pytest.approx(-3, abs=0.3)


def test_only_trials_that_are_not_done_are_queued_again(tmp_path):
    run = made_up_run(tmp_path, learning_rates=[1, 2, 3, 4, 5])
    names = [trial.id for trial in queue_trials(run)]
    for name, state in zip(names, ["finished", "stopped", "diverged", "failed", "running"], strict=False):
        amend(run, name, state=state)
    assert [trial.id for trial in queue_trials(run)] == names[3:]
    assert {run.trial(name).read().state for name in names[3:]} == {"queued"}


def test_optuna_closes_in_on_the_best_rate_although_it_restarts_before_every_trial(tmp_path):
    pytest.importorskip("optuna")
    run = made_up_run(tmp_path, search={"kind": "optuna", "samples": 30}, learning_rates=[1e-6, 1])
    misses = []
    while trial := next_trial(run, [trial for trial in queue_trials(run) if trial.model.learns], []):
        misses.append(abs(log10(trial.learning_rate) + 4))
        amend(run, trial.id, state="diverged" if trial.learning_rate > 0.1 else "finished", val_mse=misses[-1])
    # Random draws miss by 1.5 decades in the median.
    assert len(misses) == 30 and median(misses[10:]) < 0.6


def test_optuna_waits_for_results_before_it_asks_for_more(tmp_path):
    run = made_up_run(tmp_path, search={"kind": "optuna", "samples": 6}, learning_rates=[1e-6, 1])
    waiting, running = queue_trials(run), []
    while trial := next_trial(run, waiting, running):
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
