"""Score model files on other recordings, run just as `ppo denoise` runs them."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ppo.data.dataset import Dataset
from ppo.data.store import write_dataset
from ppo.errors import PpoError
from ppo.evaluation.results import Comparison
from ppo.evaluation.scoring import Scorer
from ppo.evaluation.trials import filters_of, scorer_of
from ppo.inference import model_file
from ppo.inference.filter import Filter
from ppo.models.registry import entry_of
from ppo.runs.folder import RunFolder
from ppo.shipped import FILTERS
from ppo.study import Study
from ppo.study.fields import short


def evaluate_files(
    paths: Sequence[Path], study: Study, data: Path, *, trust_code: bool = False
) -> tuple[Comparison, list[str]]:
    """All of the data is evaluation data, under the study's one noise. A run folder stands for its chosen models.

    The models keep the order given: to rank them here would be to choose on evaluation data. Also gives the
    notes on how the data was taken.
    """
    files = {label: file for path in paths for label, file in _files(path, len(paths) == 1)}
    filters = {label: model_file.load(file, trust_code=trust_code) for label, file in files.items()}
    if any(loaded.model.channels for loaded in filters.values()):
        study = study.model_copy(update={"data": study.data.model_copy(update={"channels": "joint"})})
    with tempfile.TemporaryDirectory(prefix="ppo-") as folder:
        store = Path(folder) / "dataset.h5"
        summary = write_dataset(study, data, store, evaluation_only=True)
        rate_hz = summary.rate_hz
        for label, loaded in filters.items():
            try:
                loaded.rate_ratio(rate_hz)
            except PpoError as error:
                if loaded.usual_rates_hz:
                    raise
                raise PpoError(
                    f"{label} was trained at {loaded.rate_hz:.9g} Hz and {data} is at {rate_hz:.9g} Hz:"
                    f" pass --rate {loaded.rate_hz:.9g} to bring the data to the model's rate"
                ) from error
        scorer = Scorer(Dataset(store), study.conditions[0], study.score)
        for label, loaded in filters.items():
            scorer.add(label, loaded, **_kind(loaded))
        return scorer.comparison(ranked=False), summary.notes


def evaluate_on_run(paths: Sequence[Path], run: RunFolder, *, trust_code: bool = False) -> list[Comparison]:
    """On a run's own frozen evaluation sets. A run folder stands for its best learned model, with all its seeds."""
    comparisons = []
    for condition in run.study.conditions:
        scorer, count = scorer_of(run, condition), 0
        for path in dict.fromkeys(paths):
            if path.is_dir():
                own = [seeds for seeds in RunFolder(path).choices() if seeds[0].trial.condition.key == condition.key]
                if not (seeds := min(own, key=lambda seeds: not seeds[0].trial.model.learns, default=None)):
                    continue
                label, filters = f"{path}: {seeds[0].trial.model.label}", filters_of(RunFolder(path), seeds, trust_code)
            else:
                label, filters = str(path), iter([model_file.load(path, trust_code=trust_code)])
            loaded, count = next(filters), count + 1
            if loaded.provenance.get("data_hash") != run.record.data.hash:
                raise PpoError(
                    f"{path} was trained on another data set than {run.path}, and may have seen its evaluation part: "
                    "compare on recordings that neither has seen, with --data and --noise"
                )
            scorer.add(label, loaded, filters, **_kind(loaded))
        comparisons += [scorer.comparison(ranked=False)] if count else []
    return comparisons


def _kind(loaded: Filter) -> dict[str, Any]:
    return {"kind": short(entry_of(loaded.model).architecture), "classical": not loaded.model.learns}


def _files(path: Path, alone: bool) -> list[tuple[str, Path]]:
    if not path.is_dir():
        return [(str(path), path if path.exists() else FILTERS.get(str(path), path))]
    run = RunFolder(path)
    one_condition = len(run.study.conditions) == 1
    if not (trials := [record.trial for record in run.chosen()]):
        raise PpoError(f"{path} has no trained model yet: `ppo status` shows how far it is")
    prefix = "" if alone else f"{path}: "
    return [(prefix + (t.model.label if one_condition else t.id), run.trial(t.id).model) for t in trials]
