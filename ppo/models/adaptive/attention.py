"""Self-attention over nearby frames. A frame borrows from others like it, such as pauses that show the noise."""

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm, scaled_dot_product_attention

_HEADS, _HEAD_WIDTH = 2, 16
_CHUNK = 512
"""Frames that are answered at once. Each chunk sees only the frames in its reach, so the work is linear in time."""


class NearbyAttention(nn.Module):
    """On (batch, frames, width). Each frame attends to those within `radius`, by their content and not their place."""

    def __init__(self, width: int, radius: int) -> None:
        super().__init__()
        self.radius = radius
        self.project = nn.Linear(width, 3 * _HEADS * _HEAD_WIDTH)
        self.merge = nn.Linear(_HEADS * _HEAD_WIDTH, width)

    def forward(self, hidden: Tensor) -> Tensor:
        projected = self.project(rms_norm(hidden, hidden.shape[-1:], eps=1e-4))
        queries, keys, values = projected.unflatten(2, (3, _HEADS, _HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        frames, answers = torch.arange(hidden.shape[1], device=hidden.device), []
        for start in range(0, len(frames), _CHUNK):
            asking = slice(start, start + _CHUNK)
            seen = slice(max(start - self.radius, 0), start + _CHUNK + self.radius)
            near = (frames[asking, None] - frames[seen]).abs() <= self.radius if len(frames) > self.radius else None
            answers.append(
                scaled_dot_product_attention(queries[:, :, asking], keys[:, :, seen], values[:, :, seen], near)
            )
        return self.merge(torch.cat(answers, 2).transpose(1, 2).flatten(2))
