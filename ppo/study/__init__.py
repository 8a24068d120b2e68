"""What to train on what: the validated settings behind `ppo sweep` and `ppo train`. Imports no torch."""

from ppo.study.contenders import BasisSpec, ModelSpec
from ppo.study.fields import Score
from ppo.study.file import load_study, parse_study
from ppo.study.models import build_model, channels_for
from ppo.study.noise import Condition, NoiseSpec
from ppo.study.schema import DataSpec, Study, TrainingSpec
from ppo.study.trial import Trial

__all__ = [
    "BasisSpec",
    "Condition",
    "DataSpec",
    "ModelSpec",
    "NoiseSpec",
    "Score",
    "Study",
    "TrainingSpec",
    "Trial",
    "build_model",
    "channels_for",
    "load_study",
    "parse_study",
]
