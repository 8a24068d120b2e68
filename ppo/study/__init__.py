"""What to train on what: the validated settings behind `ppo sweep` and `ppo train`. Imports no torch."""

from ppo.study.file import load_study, parse_study
from ppo.study.schema import (
    BASELINES,
    BasisSpec,
    Condition,
    DataSpec,
    ModelSpec,
    NoiseSpec,
    Scaling,
    Study,
    TrainingSpec,
    Trial,
)

__all__ = [
    "BASELINES",
    "BasisSpec",
    "Condition",
    "DataSpec",
    "ModelSpec",
    "NoiseSpec",
    "Scaling",
    "Study",
    "TrainingSpec",
    "Trial",
    "load_study",
    "parse_study",
]
