"""Put a recording's channels in the order of a joint model's, of which some may be missing."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ppo.channels import among, matched
from ppo.models.base import Model


def places_of(model: Model, names: Sequence[str], whose: str) -> list[int]:
    """For each of a recording's channels, its place among the model's. `whose` names the recording in an error."""
    wanted, both = model.channels or (), f"the filter's channels and {whose}"
    if model.spares_channels and len(names) < len(wanted):
        return among(wanted, names, both)
    return torch.tensor(matched(wanted, names, both)).argsort().tolist()


def arranged(model: Model, rows: Tensor, places: list[int], missing: float = math.nan) -> Tensor:
    whole = rows.new_full((len(model.channels or ()), *rows.shape[1:]), missing)
    return whole.index_copy(0, torch.tensor(places, device=rows.device), rows)
