"""The mask network of a live model: the default model's layers, made to wait for only a few later frames."""

from itertools import accumulate, pairwise

import torch
from torch import Tensor, nn

from ppo.models.adaptive.attention import NearbyAttention, attended
from ppo.models.adaptive.layers import FRAME_WIDTH, OverTime, OverTimeAndBands, WholeFrames, by_band
from ppo.models.live.layout import Layout
from ppo.models.live.memory import Memory


class _PastAttention(NearbyAttention):
    def forward(self, hidden: Tensor, memory: Memory) -> Tensor:  # type: ignore[override]
        queries, *others = self.projected(hidden)
        keys, values = (memory.with_past(one, self.radius) for one in others)
        return self.merge(attended(queries, keys, values, self.radius))


class LiveNetwork(nn.Module):
    """From `features` values for each coefficient to `outputs` values for each of those `lookahead` frames earlier."""

    def __init__(self, layout: Layout, features: int, outputs: int) -> None:
        super().__init__()
        self.bins_per_band, self.dilations, width = layout.bins_per_band, layout.dilations, layout.width
        bands = layout.bins // layout.bins_per_band
        self.band_embedding = nn.Parameter(torch.zeros(bands, width))
        self.embed = nn.Linear(features * self.bins_per_band, width)
        convolution = OverTimeAndBands if bands > 1 else OverTime
        self.convolutions = nn.ModuleList(convolution(width, dilation, pads=False) for dilation in self.dilations)
        # The first layers are centred on their frame, until the lookahead is spent. The others end with it.
        spent = (min(total, layout.lookahead) for total in accumulate(self.dilations, initial=0))
        self.waits = [after - before for before, after in pairwise(spent)]
        self.attention = WholeFrames(bands, width, _PastAttention(FRAME_WIDTH if bands > 1 else width, layout.memory))
        self.heads = nn.Parameter(torch.randn(width, outputs * self.bins_per_band) * (0.05 / width**0.5))
        self.head_biases = nn.Parameter(torch.zeros(outputs * self.bins_per_band))

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights between hidden layers, which suit Muon."""
        return [weight for name, weight in self.named_parameters() if name.endswith("weight")]

    def forward(self, features: list[Tensor], memory: Memory) -> tuple[Tensor, ...]:
        """Each feature and each output is (rows, frames, bins)."""
        hidden = self.embed(by_band(features, self.bins_per_band)) + self.band_embedding
        frames = hidden.shape[1]
        for layer, (convolution, step, wait) in enumerate(
            zip(self.convolutions, self.dilations, self.waits, strict=True)
        ):
            wide = memory.with_past(hidden, 2 * step)
            hidden = (wide[:, 2 * step - wait :][:, :frames] if wait else hidden) + convolution(wide.relu())
            if layer == (len(self.convolutions) - 1) // 2:
                hidden = hidden + self.attention(hidden, memory)
        outputs = (hidden.relu() @ self.heads + self.head_biases).to(features[0].dtype)
        return tuple(output.flatten(2) for output in outputs.split(self.bins_per_band, 3))
