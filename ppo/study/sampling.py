"""Draw points for a random search, and for the start of an Optuna search."""

import random
from math import ceil, exp, log

from ppo.study.schema import Study
from ppo.study.space import Point, Space

_OPTUNA_WAVES = 3


def wave(study: Study) -> int:
    """Optuna learns from ended trials, so only this many of a group's samples run at once."""
    return ceil(study.search.samples / _OPTUNA_WAVES)


def drawn(space: Space, seed: str, taken: list[Point]) -> Point:
    """A point not yet taken: a log-uniform learning rate, and one of the listed values on each other axis."""
    generator = random.Random(seed)
    while True:
        point = {}
        if space.rates:
            low, high = space.rates
            point["learning_rate"] = min(max(exp(generator.uniform(log(low), log(high))), low), high)
        point = {key: generator.choice(values) for key, values in space.axes.items()} | point
        if space.rates or point not in taken:
            return point
