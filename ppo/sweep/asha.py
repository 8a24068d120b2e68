"""Asynchronous successive halving (Li et al., 2020), with its rungs kept in the run folder.

Ray's scheduler keeps them in the driver's memory, and would rank a trial against those of other models and noises.
"""

import json
from statistics import quantiles

from ppo.atomic import write_text
from ppo.runs.folder import RunFolder
from ppo.runs.records import Progress, TrialRecord
from ppo.study.schema import AshaSpec


def goes_on(run: RunFolder, record: TrialRecord, asha: AshaSpec) -> bool:
    """At a rung, whether the trial is in the best 1/reduction of those of its group and seed that have been there."""
    rung = asha.grace_epochs
    while rung < record.epoch:
        rung *= asha.reduction
    if rung != record.epoch or record.val_mse is None or record.progress >= 1:
        return True
    seed = "" if record.trial.seed in (None, run.study.seed) else f"-seed{record.trial.seed}"
    folder = run.path / "rungs" / record.trial.group / f"{rung}{seed}"
    own = folder / f"{record.trial.id}.json"
    # A trial that resumes from before the rung gets the answer that it got then.
    if not own.exists():
        others = [Progress.model_validate_json(file.read_bytes()).rank for file in folder.glob("[!.]*.json")]
        passed = not others or record.rank <= quantiles([*others, record.rank], n=asha.reduction, method="inclusive")[0]
        write_text(own, json.dumps({"val_mse": record.val_mse, "val_snr_db": record.val_snr_db, "passed": passed}))
    return json.loads(own.read_bytes())["passed"]
