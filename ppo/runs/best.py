"""Choose a run's best trial, by validation alone."""

from collections.abc import Callable

from ppo.errors import PpoError, unknown
from ppo.runs.folder import RunFolder
from ppo.runs.plan import Plan
from ppo.runs.records import TrialRecord
from ppo.study import Trial
from ppo.study.fields import short

# Each way to narrow the choice, with the names that a trial answers to.
_NAMES: dict[str, Callable[[Trial], tuple[str, ...]]] = {
    "model": lambda trial: (trial.model.label, trial.family, trial.contender, short(trial.model.name)),
    "noise": lambda trial: (trial.condition.noise.label, trial.condition.noise.kind),
    "scaling": lambda trial: (trial.condition.scaling,),
}


def best_of_groups(
    run: RunFolder, model: str | None = None, noise: str | None = None, scaling: str | None = None
) -> list[TrialRecord]:
    """The best trial of each model, noise and scaling that matches: in the study's order of conditions, best first.

    Errors under different noises or scalings cannot be compared. `clean` comes last, since it removes no noise.
    In a study of live models the classical filters are only there to compare with, since they need the whole recording.
    """
    conditions = sorted(run.study.conditions, key=lambda condition: condition.noise.kind == "clean")
    order = {condition.key: place for place, condition in enumerate(conditions)}
    records = sorted(run.chosen(), key=lambda record: order[record.trial.condition.key])
    if model is None and all(one.entry.is_live for one in run.study.models):
        records = [record for record in records if record.trial.model.learns]
    wanted = {"model": model and (short(model) if ".py:" in model else model), "noise": noise, "scaling": scaling}
    for what, name in wanted.items():
        if name is None:
            continue
        known = dict.fromkeys(known for trial in Plan(run.study, run.trials()).all for known in _NAMES[what](trial))
        if name not in known:
            raise PpoError(f"{unknown(what, name, known)} (in this run)")
        records = [record for record in records if name in _NAMES[what](record.trial)]
    if not records:
        which = "".join(f" with {what} {name}" for what, name in wanted.items() if name)
        raise PpoError(f"no trial{which} has a result yet: `ppo status` shows how the run stands")
    return records


def best_trial(
    run: RunFolder, model: str | None = None, noise: str | None = None, scaling: str | None = None
) -> TrialRecord:
    """The best trial under the first noise and scaling that match."""
    return best_of_groups(run, model, noise, scaling)[0]
