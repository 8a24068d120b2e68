"""Which trials a study asks for, and which of them a run has already.

All follows from the study and the trial records, so a restart forgets nothing. A trial is known by its settings and
not by its name, so a study may grow in any direction.
"""

import shutil
from collections import defaultdict
from itertools import count
from typing import NamedTuple

from ppo.runs.folder import RunFolder
from ppo.runs.records import Ending, TrialRecord
from ppo.study import Condition, Study, Trial
from ppo.study.sampling import drawn, wave
from ppo.study.schema import Budget
from ppo.study.space import Point, Space


class OpenSample(NamedTuple):
    """One whose point Optuna has yet to choose."""

    space: Space
    condition: Condition
    number: int

    @property
    def group(self) -> str:
        return self.space.group(self.condition)


class Plan:
    """
    Attributes
    ----------
    records : One for each trial of the study whose settings are known: as stored, or new and queued.
    dropped : Stored ones that the study no longer asks for.
    """

    def __init__(self, study: Study, stored: list[TrialRecord] | None = None) -> None:
        self.study, self.records, self.open = study, list[TrialRecord](), list[OpenSample]()
        self._stored = {record.trial.id: record for record in stored or ()}
        self._unclaimed: dict[tuple[str, int | None], list[TrialRecord]] = defaultdict(list)
        self._samples: dict[str, dict[int, Point]] = defaultdict(dict)
        self._names = set(self._stored)
        for record in self._stored.values():
            trial = record.trial
            self._unclaimed[trial.settings_key, trial.seed].append(record)
            if trial.sample:  # Where a narrowed search has drawn one anew, the later name holds the later point.
                self._samples[trial.group][trial.sample] = trial.point
        for condition in study.conditions:
            for space in study.spaces:
                if study.searches(space):
                    self._search(space, condition)
                else:
                    self.records += map(self._record_of, space.grid(condition))

    @property
    def dropped(self) -> list[TrialRecord]:
        return [record for records in self._unclaimed.values() for record in records]

    @property
    def asked(self) -> list[Trial]:
        return [record.trial for record in self.records]

    @property
    def all(self) -> list[Trial]:
        return [record.trial for record in (*self.records, *self.dropped)]

    @property
    def left(self) -> list[Trial]:
        return [record.trial for record in self.records if not record.done]

    def points_of(self, sample: OpenSample) -> list[Point]:
        """Those of its group that are chosen."""
        return list(self._samples[sample.group].values())

    def decide(self, sample: OpenSample, point: Point) -> list[TrialRecord]:
        self._samples[sample.group][sample.number] = point
        records = [self._record_of(trial) for trial in sample.space.trials(point, sample.condition, sample.number)]
        self.records += records
        return records

    def store(self, run: RunFolder) -> None:
        """Write the records that are new or have changed. A dropped trial stays, unless it never began."""
        for record in self.records:
            if record != self._stored.get(record.trial.id):
                run.trial(record.trial.id).write(record)
                self._stored[record.trial.id] = record
        for record in self.dropped:
            if record.state == "queued" and not record.epoch:
                shutil.rmtree(run.trial(record.trial.id).path, ignore_errors=True)

    def _search(self, space: Space, condition: Condition) -> None:
        study, group = self.study, space.group(condition)
        known = self._samples[group] = {n: point for n, point in self._samples[group].items() if space.holds(point)}
        for number in range(1, study.points_in(space) + 1):
            sample = OpenSample(space, condition, number)
            if number in known:
                self.decide(sample, known[number])
            elif study.search.kind == "random" or number <= wave(study):
                self.decide(sample, drawn(space, f"{study.seed} {sample.group}_n{number:02}", self.points_of(sample)))
            else:
                self.open.append(sample)

    def _record_of(self, trial: Trial) -> TrialRecord:
        if twins := self._unclaimed[trial.settings_key, trial.seed]:
            twins.remove(record := next((twin for twin in twins if twin.trial.id == trial.id), twins[0]))
            return _brought_up_to(trial.model_copy(update={"id": record.trial.id}), record)
        names = (f"{trial.id}-{number}" if number > 1 else trial.id for number in count(1))
        self._names.add(name := next(name for name in names if name not in self._names))
        return TrialRecord(trial=trial.model_copy(update={"id": name}))


def _brought_up_to(trial: Trial, record: TrialRecord) -> TrialRecord:
    """A stored record under the name and the budget that the study now gives its trial."""
    before, now = (Budget(epochs=one.epochs, minutes=one.minutes) for one in (record.trial, trial))
    record = record.model_copy(update={"trial": trial})
    if record.state == "finished" and now != before and record.epoch < now.most_epochs and record.seconds < now.seconds:
        record.state, record.grown_from = "queued", Ending(epoch=record.epoch, seconds=record.seconds)
        record.progress = max(record.epoch / now.most_epochs, record.seconds / now.seconds)
    elif record.state in ("running", "failed"):
        record.state, record.error = "interrupted" if record.epoch else "queued", None
    return record


def queue_trials(run: RunFolder) -> Plan:
    """Record each trial that is known and not done as waiting. Only for whoever holds the run."""
    plan = Plan(run.study, run.trials())
    plan.store(run)
    return plan
