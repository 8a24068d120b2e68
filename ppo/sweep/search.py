"""Hand out a plan's trials as slots come free. Optuna chooses a sample's settings only when its turn comes."""

import random
from collections.abc import Callable
from importlib.util import find_spec
from math import inf
from typing import Any

from ppo.errors import PpoError
from ppo.runs.folder import RunFolder
from ppo.runs.plan import OpenSample, Plan, queue_trials
from ppo.runs.ranking import by_settings, mean_rank
from ppo.study import Study, Trial
from ppo.study.sampling import wave
from ppo.study.space import Point


def check_search(study: Study) -> None:
    if study.search.kind == "optuna" and not find_spec("optuna"):
        raise PpoError("this study searches with Optuna, which is missing: pip install optuna")


def most_at_once(study: Study) -> int:
    """Of the learned trials, if there are any: the others take moments."""
    known = Plan(study).all
    return sum(trial.model.learns for trial in known) or len(known)


class Waiting:
    """The trials of a run that are left, those with the most `work` first."""

    def __init__(self, run: RunFolder, work: Callable[[Trial], float] = lambda _: 0) -> None:
        self.run, self.plan = run, queue_trials(run)
        self.known = sorted(self.plan.left, key=work, reverse=True)

    def __len__(self) -> int:
        return len(self.known) + len(self.plan.open)

    def clear(self) -> None:
        self.known, self.plan.open = [], []

    def take(self, running: list[Trial]) -> Trial | None:
        """The first that can start now."""
        if not self.known:
            for sample in self.plan.open:
                if len({trial.sample for trial in running if trial.group == sample.group}) < wave(self.plan.study):
                    self.plan.open.remove(sample)
                    records = self.plan.decide(sample, self._ask_optuna(sample))
                    self.plan.store(self.run)
                    self.known = [record.trial for record in records if not record.done]
                    return self.take(running)
        return self.known.pop(0) if self.known else None

    def _ask_optuna(self, sample: OpenSample) -> Point:
        """Ask a fresh sampler that knows the group's ended samples. It gets listed values by their places."""
        import optuna

        space, name = sample.space, f"{self.plan.study.seed} {sample.group}_n{sample.number:02}"
        axes = {key: values for key, values in space.axes.items() if len(values) > 1}
        distributions: dict[str, Any] = {key: _distribution(values) for key, values in axes.items()}
        if space.rates:
            distributions["learning_rate"] = optuna.distributions.FloatDistribution(*space.rates, log=True)
            del axes["learning_rate"]
        sampler = optuna.samplers.TPESampler(n_startup_trials=2, seed=random.Random(name).getrandbits(32))
        history = optuna.create_study(sampler=sampler)
        own = (self.run.trial(trial.id).read() for trial in self.plan.all if trial.group == sample.group)
        for seeds in by_settings(record for record in own if record and record.done):
            if space.holds(point := self.plan.study.completed(seeds[0].trial).point):
                places = {key: axes[key].index(point[key]) if key in axes else point[key] for key in distributions}
                diverged = any(record.state == "diverged" for record in seeds)  # Steers the search away from there.
                value = inf if diverged else mean_rank(seeds)
                history.add_trial(optuna.trial.create_trial(params=places, distributions=distributions, value=value))
        asked = history.ask(distributions).params
        point = {key: values[0] for key, values in space.axes.items()}
        point |= {key: axes[key][value] if key in axes else value for key, value in asked.items()}
        taken, generator = self.plan.points_of(sample), random.Random(name)
        while not space.rates and point in taken:  # It has been tried, so a neighbour is.
            key = generator.choice(list(axes))
            point[key] = generator.choice(axes[key])
        return point


def _distribution(values: list[Any]) -> Any:
    """Numbers in order have neighbours, from which Optuna learns."""
    from optuna.distributions import CategoricalDistribution, IntDistribution

    if all(isinstance(value, int | float) for value in values) and sorted(values) in (values, values[::-1]):
        return IntDistribution(0, len(values) - 1)
    return CategoricalDistribution(range(len(values)))
