"""Learn a filter from arrays, leaving no run folder."""

import math
import tempfile
from collections.abc import Callable
from pathlib import Path

from ppo.data.prepare import prepare_run
from ppo.data.sources import Recording
from ppo.errors import PpoError
from ppo.inference import model_file
from ppo.inference.filter import Filter
from ppo.runs.records import TrialRecord
from ppo.study import Study
from ppo.training.local import train_run


def learn(recordings: list[Recording], study: Study, on_record: Callable[[TrialRecord], None] | None = None) -> Filter:
    """Fit a study's models in a temporary run folder, and return the best on validation."""
    with tempfile.TemporaryDirectory(prefix="ppo-") as folder:
        run = prepare_run(study, recordings, Path(folder))
        train_run(run, on_record)
        # The constant gain joins every study, but is the answer only where baselines are asked for.
        asked = {model.name for model in study.models}
        trials = [record.trial for record in run.chosen() if study.baselines or record.trial.model.name in asked]
        if not trials:
            raise PpoError("training diverged: try another seed or model")
        return model_file.load(run.trial(trials[0].id).model, trust_code=True)


def minutes_for(samples: int) -> float:
    """A training time that suits this much data: from 10 seconds for a short trace to 2 minutes.

    >>> [round(60 * minutes_for(samples)) for samples in (1000, 100_000, 10_000_000)]
    [10, 32, 120]
    """
    return min(max(math.sqrt(samples) / 10, 10), 120) / 60
