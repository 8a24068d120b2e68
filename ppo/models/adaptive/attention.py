"""Self-attention over nearby frames. A frame borrows from others like it, such as pauses that show the noise."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, rms_norm, scaled_dot_product_attention

from ppo.models.chunks import chunk_length, padded

HEADS, HEAD_WIDTH = 2, 16
_CHUNK = 192
"""Frames that are answered together. Each chunk sees only the frames in its reach, so the work is linear in time."""


class NearbyAttention(nn.Module):
    """On (batch, frames, width). Each frame attends to those within `radius`, by their content and not their place."""

    def __init__(self, width: int, radius: int) -> None:
        super().__init__()
        self.radius = radius
        self.project = nn.Linear(width, 3 * HEADS * HEAD_WIDTH)
        self.merge = nn.Linear(HEADS * HEAD_WIDTH, width)

    def projected(self, hidden: Tensor) -> tuple[Tensor, ...]:
        """The queries, the keys and the values."""
        return self.project(rms_norm(hidden, hidden.shape[-1:], eps=1e-4)).chunk(3, 2)

    def forward(self, hidden: Tensor) -> Tensor:
        queries, *others = self.projected(hidden)
        keys, values, exists = (
            pad(one, (0, 0, self.radius, self.radius)) for one in (*others, torch.ones_like(queries[:1, :, :1]))
        )
        return self.merge(attended(queries, keys, values, 2 * self.radius, exists))


def attended(queries: Tensor, keys: Tensor, values: Tensor, span: int, exists: Tensor | None = None) -> Tensor:
    """Query t attends to the keys t to t + span, of those that exist. Each is (batch, frames, heads * width)."""
    batch, frames = queries.shape[:2]
    size = chunk_length(frames, _CHUNK)
    queries = padded(queries, size, 1).reshape(-1, size, HEADS, HEAD_WIDTH).transpose(1, 2)

    def in_reach(rows: Tensor) -> Tensor:
        """(batch * chunks, size + span, width)"""
        rest = queries.shape[0] // batch * size - frames
        return pad(rows, (0, 0, 0, rest)).unfold(1, size + span, size).mT.flatten(0, 1)

    keys, values = (in_reach(one).unflatten(2, (HEADS, HEAD_WIDTH)).transpose(1, 2) for one in (keys, values))
    lags = torch.arange(size + span, device=keys.device) - torch.arange(size, device=keys.device)[:, None]
    barred = ((lags < 0) | (lags > span)).to(keys.dtype)
    if exists is not None:
        barred = barred + (1 - in_reach(exists).mT[:, None]).repeat(batch, 1, 1, 1)
    answers = scaled_dot_product_attention(queries, keys, values, -1e4 * barred)
    return answers.transpose(1, 2).reshape(batch, -1, HEADS * HEAD_WIDTH).narrow(1, 0, frames)
