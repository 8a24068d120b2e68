"""Start a run folder, or check that an existing one can go on with this study and this data."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import h5py

from ppo.atomic import write_text
from ppo.data.fingerprint import fingerprint
from ppo.data.sources import Data
from ppo.data.store import write_dataset
from ppo.errors import PpoError
from ppo.models.live.layout import in_samples
from ppo.runs.folder import RunFolder
from ppo.runs.provenance import git_commit, versions
from ppo.runs.records import RunRecord
from ppo.study import Study
from ppo.study.fields import values_of

# The fingerprint covers what the paths of noises hold, so those may move.
_MAKES_THE_DATA_SET: dict[str, Any] = {"seed": True, "data": True, "scalings": True, "score": True, "noises": True}
_MAY_MOVE = {"noises": {"__all__": {"path"}}}


def continuing(study: Study, data: Data, run: RunFolder) -> Study:
    """The study as an existing run would take it. Raises if its results could not be compared with the run's."""
    if run.record.format_version == 1:  # Its trials were ranked by MSE, and later ones must compare with them.
        study = study.model_copy(update={"score": run.study.score})
    if study.data.channels == "auto":  # The run has made the choice.
        study = study.model_copy(update={"data": study.data.model_copy(update={"channels": run.study.data.channels})})
    old, new = (one.model_dump(include=_MAKES_THE_DATA_SET, exclude=_MAY_MOVE) for one in (run.study, study))
    old["noises"], new["noises"] = ([old["noises"], _keys(run.study)], [new["noises"], _keys(study)])
    if changed := [key for key in new if old[key] != new[key]]:
        raise PpoError(
            f"{run.path} holds a run with other {' and '.join(changed)} settings, so results would not compare: "
            "choose a new folder"
        )
    before, now = run.study.training, study.training
    if now.most_epochs < before.most_epochs or now.seconds < before.seconds:
        raise PpoError(
            f"{run.path} holds a run with other training settings, {before.description}, and training can only "
            "grow longer: ask for at least that, or choose a new folder"
        )
    if run.record.fingerprint != _fingerprint(study, data):
        raise PpoError(f"{run.path} holds a run on other data, or the files have changed: choose a new folder")
    return study


def prepare_run(study: Study, data: Data, out: Path) -> RunFolder:
    """Only for whoever holds the folder."""
    run = RunFolder(out)
    if run.record_file.exists():
        study = continuing(study, data, run)
        if not run.dataset.exists() and write_dataset(study, data, run.dataset).hash != run.record.data.hash:
            run.dataset.unlink()
            raise PpoError(f"{run.dataset} is missing and comes out differently here: choose a new folder")
        if run.study != study:
            for stored in run.trials():  # Those of format version 1 take some of their settings from the old study.
                if stored != (folder := run.trial(stored.trial.id)).read():
                    folder.write(stored)
            write_text(run.record_file, run.record.model_copy(update={"study": study}).model_dump_json(indent=1))
        return RunFolder(out)
    if isinstance(data, Path) and run.path.resolve() == data.resolve():
        raise PpoError(f"{out} is the data itself: choose another folder for the run")
    for taken in (run.results, run.by_recording, run.trial_table, run.report, run.model, run.dataset):
        if taken.exists() and not (taken == run.dataset and _is_a_data_set(taken)):
            raise PpoError(f"{out} is not a run folder, and a run would replace its {taken.name}: choose a new folder")
    run.dataset.unlink(missing_ok=True)  # of an attempt that was killed; inside the data, it would be read as data
    checksum = _fingerprint(study, data)
    summary = write_dataset(study, data, run.dataset)
    try:
        for latency in (one for model in study.models for one in values_of(model.settings.get("latency", []))):
            in_samples(latency, summary.rate_hz)
    except PpoError:  # Now, while the folder can still be used again with other settings.
        run.dataset.unlink()
        raise
    record = RunRecord(
        study=study,
        source=str(data.absolute()) if isinstance(data, Path) else "arrays in memory",
        fingerprint=checksum,
        data=summary,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=versions(),
        git_commit=git_commit(),
    )
    write_text(run.record_file, record.model_dump_json(indent=1))
    return run


def _fingerprint(study: Study, data: Data) -> str:
    return fingerprint([data, *(noise.path for noise in study.noises if noise.path and isinstance(data, Path))])


def _keys(study: Study) -> list[str]:
    """They name the frozen sets and the trials, and hold the name of a noise's folder."""
    return [condition.key for condition in study.conditions]


def _is_a_data_set(path: Path) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path, "r", locking=False) as file:
        return {"format_version", "hash", "split"} <= set(file.attrs) and "windows" in file
