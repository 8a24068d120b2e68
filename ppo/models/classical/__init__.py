"""The classical filters that join every comparison. Each fits itself on training pairs and chooses on validation."""

from ppo.models.base import Model
from ppo.models.classical.linear import Butterworth, Gain, Wiener
from ppo.models.classical.shrinkage import Shrinkage
from ppo.models.classical.subtraction import MovingSubtraction, Subtraction

CLASSICAL: dict[str, type[Model]] = {
    "gain": Gain,
    "wiener": Wiener,
    "butterworth": Butterworth,
    "subtraction": Subtraction,
    "moving-subtraction": MovingSubtraction,
    "shrinkage": Shrinkage,
}
