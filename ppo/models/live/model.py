"""The live model: a step from some hops of input and a state to as many of output. docs/live.md has the equations."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import pad

from ppo.bases.base import Constant
from ppo.errors import PpoError
from ppo.models.adaptive.layers import log_power
from ppo.models.adaptive.layout import measure_frames
from ppo.models.adaptive.network import MAX_LAYERS, MAX_WIDTH
from ppo.models.base import Distance, Examples, Model, Reach, Recipe, each_channel, squared_error
from ppo.models.live.frames import Framing
from ppo.models.live.layout import Layout, choose_layout, in_samples
from ppo.models.live.memory import Memory
from ppo.models.live.network import LiveNetwork
from ppo.models.losses import log_loss

MAX_LATENCY_MS = 3_600_000
_UNTUNED = {"sparsest": 32, "latency": 63}
_POWER_FLOOR, _LEAST_LEVEL = 1e-7, 1e-35
_UNBOUNDED_SCALE = 0.3
_MOST_FALL, _MOST_TONAL_FALL = 8, 64
"""A level that falls by more than this has changed. Speech and music fall a long way in every pause."""
_RECENT_FRAMES = 16
"""What is added outright is in units of the level, or of `_MOST_FALL` times that of these frames if that is less."""


class Live(Model):
    """One stage on an STFT, which never looks further ahead than its latency. Its output scales with its input.

    It follows the offset and the level itself, by moving averages over the past. Samples that are not finite are
    missing, like those before the start, and take no part. Nothing older than its reach has any effect.
    """

    class Config(Model.Config):
        latency: Annotated[float, Field(gt=0, le=MAX_LATENCY_MS)]
        """In milliseconds: the most that it may look ahead."""
        layout: Layout | None = None
        """With None, `tuned` chooses it from the data."""
        depth: Annotated[int, Field(ge=1, le=MAX_LAYERS)] | None = None
        width: Annotated[int, Field(ge=4, le=MAX_WIDTH)] | None = None
        """Layers, and features in each, where the layout is chosen."""
        warm: bool = False
        """Whether its weights come from another filter, and so are trained more gently."""

    config: Config
    study_keys: ClassVar[tuple[str, ...]] = ("latency", "depth", "width")
    scale_equivariant = estimates_its_error = True

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        config = self.config
        self.layout = layout = config.layout or choose_layout(**_UNTUNED, width=config.width, depth=config.depth)
        self.network = LiveNetwork(layout, *((5, 4) if layout.waveform else (1, 1)))
        self.framing, self.frame, self.latency = Framing(layout.frame, layout.hop), layout.frame, layout.latency
        # The offset is taken out before the level is measured, and both before a frame is attended to.
        past = 3 * layout.memory + layout.memory // 4 + 2 * sum(layout.dilations) + 2 * _RECENT_FRAMES
        self.reach = Reach(past * layout.hop + 2 * layout.frame, layout.latency, layout.hop)
        self.recipe = Recipe(
            learning_rate=0.003 if config.warm else 0.01,
            optimiser="muon",
            anneal=True,
            max_gradient_norm=0.1,
            crop=max(4 * layout.memory // 3 * layout.hop, 4 * layout.frame),
        )

    @property
    def hop(self) -> int:
        return self.layout.hop

    @property
    def delay(self) -> int:
        """The samples by which a step's output lags its input."""
        return (self.layout.lookahead + 1) * self.hop

    @property
    def is_open(self) -> bool:
        return type(self) is Live and not self.config.model_dump(exclude_defaults=True, exclude={"latency"})

    def tuned(self, examples: Examples) -> "Live":
        config = self.config
        if config.layout:
            self.check_latency(examples.rate_hz)
            return self
        sparsest, allowed = measure_frames(examples.validation).sparsest, in_samples(config.latency, examples.rate_hz)
        return Live(**dict(config) | {"layout": choose_layout(sparsest, allowed, config.width, config.depth)})

    def check_latency(self, rate_hz: float | None) -> None:
        if self.layout.latency > in_samples(self.config.latency, rate_hz) and rate_hz:
            raise PpoError(
                f"at {rate_hz:g} Hz that filter has a latency of {1000 * self.layout.latency / rate_hz:.4g} ms, "
                f"which is over {self.config.latency:g}: raise --latency (latency=), or start from none"
            )

    def at_rate(self, factor: float, **settings: Any) -> "Live":
        """With the same weights, for `factor` times the rate. Each bin keeps its frequency, so nothing is resampled."""
        with torch.random.fork_rng(devices=[]):
            other = Live(**dict(self.config) | {"layout": self.layout.at_rate(factor)} | settings)
        other.network, other.normalisation, other.trained = deepcopy(self.network), self.normalisation, self.trained
        return other.train(self.training)

    def hidden_matrices(self) -> list[nn.Parameter]:
        return self.network.hidden_matrices()

    @each_channel
    def forward(self, noisy: Tensor) -> Tensor:
        return self._estimate(self._to_the_end(noisy), Memory())[0][:, self.delay : self.delay + noisy.shape[1]]

    @each_channel
    def loss(self, noisy: Tensor, target: Tensor, distance: Distance = squared_error) -> Tensor:
        return log_loss(distance(self(noisy), target))

    @each_channel
    def weights(self, noisy: Tensor) -> Tensor:
        _, before, after = self._estimate(self._to_the_end(noisy), Memory())
        before, after = (torch.view_as_complex(one[:, self.layout.lookahead :].contiguous()) for one in (before, after))
        return (after * before.conj() / before.abs().square().clamp_min(1e-30)).mT

    def step(self, samples: Tensor, state: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """From whole hops (rows, time), in the recording's own units, to as many samples of output, `delay` earlier.

        The first step takes an empty state, and each later one the state that the last returned. A gap stays as it is.
        """
        memory = Memory(state)
        estimate = self._estimate(samples, memory)[0] + self.normalisation.offset_constant
        original = memory.delayed(samples, self.delay)
        return estimate.where(original.isfinite(), original), memory.state

    def _to_the_end(self, noisy: Tensor) -> Tensor:
        return pad(noisy, (0, self.delay + -noisy.shape[1] % self.hop), value=math.nan)

    def _estimate(self, samples: Tensor, memory: Memory) -> tuple[Tensor, Tensor, Tensor]:
        """The late output, with the coefficients before and after weighting."""
        layout, framing = self.layout, self.framing
        with torch.autocast(samples.device.type, enabled=False):
            known = samples.isfinite()
            counted = torch.stack([samples.where(known, 0), known.to(samples.dtype)], 2)
            frames, known = framing.cut(counted, memory).unbind(2)
            heeded = self._heeded(frames.detach(), known, memory)
            offset = _moving_mean(counted.unflatten(1, (-1, self.hop)).mean(2), layout.memory, memory, heeded)
            frames = ((frames - offset) * known).float()  # only now, so that a large offset costs no precision
            sizes = torch.stack([frames.abs(), known.float()], 2).mean(3)
            level = _moving_mean(sizes, layout.memory, memory, heeded) + _LEAST_LEVEL
            coefficients = framing.analysis(frames)
            to_unit = (2 * layout.bins) ** -0.5  # White noise then has about unit power.
            unit = (to_unit * level)[..., None]
            features = self._features(pad(coefficients, (0, 0, 0, layout.bins - coefficients.shape[2])) / unit)
        mask, *others = self.network(features, memory)
        with torch.autocast(samples.device.type, enabled=False):
            before, more = memory.delayed(coefficients, layout.lookahead), coefficients.shape[2] - layout.bins
            # The bins above the network's own get the mean mask of its top quarter.
            mask = mask.sigmoid()
            top = mask[..., -max(layout.bins // 4, 1) :].mean(2, keepdim=True).expand(-1, -1, max(more, 0))
            after = before * torch.cat([mask, top], 2)[..., : before.shape[2], None]
            if others:
                turn, *added = (pad(_UNBOUNDED_SCALE * output, (0, more)) for output in others)
                recent = _MOST_FALL * _moving_mean(sizes, _RECENT_FRAMES, memory)
                unit = memory.delayed(unit, layout.lookahead).minimum(to_unit * recent[..., None])
                real, imaginary = before.unbind(3)
                after = after + torch.stack([-imaginary * turn, real * turn], 3) + torch.stack(added, 3) * unit
            ends = framing.synthesis(after).to(samples.dtype)
            if gain := self.normalisation.offset_gain:
                ends = ends + gain * memory.delayed(offset, layout.lookahead)
            return framing.joined(ends, memory), before, after

    def _heeded(self, frames: Tensor, known: Tensor, memory: Memory) -> Tensor:
        """For each frame, how much its past frames count, (rows, frames, 1, memory): little if they were far louder.

        After a steep fall in level, they would otherwise outweigh the present until the last of them is forgotten.
        """
        pairs = known[..., 1:] * known[..., :-1]
        steps = torch.stack([(frames[..., 1:] - frames[..., :-1]).abs() * pairs, pairs], 2).mean(3).float()
        count, fall = self.layout.memory, _MOST_FALL if self.layout.waveform else _MOST_TONAL_FALL
        # The long mean bridges beats and syllables. The short one notices a very steep fall sooner.
        slow, quick = (_moving_mean(steps, span, memory) for span in (max(count // 4, 1), _RECENT_FRAMES // 2))
        now = slow.minimum(_MOST_FALL * quick)
        then = memory.with_past(now, count - 1).unfold(1, count, 1) + _LEAST_LEVEL
        return (then.minimum(fall * now[..., None] + _LEAST_LEVEL) / then).square().square()

    def _features(self, coefficients: Tensor) -> list[Tensor]:
        real, imaginary = coefficients.unbind(3)
        power = real * real + imaginary * imaginary + _POWER_FLOOR
        if not self.layout.waveform:
            return [log_power(power)]
        compression = (power + 0.01).rsqrt().sqrt()
        return [log_power(power), real * compression, imaginary * compression, 0.3 * real, 0.3 * imaginary]


def _moving_mean(counted: Tensor, frames: int, memory: Memory, heeded: Tensor | None = None) -> Tensor:
    """From (rows, frames, 2), a sum and its count, to their ratio over a fading past, (rows, frames, 1)."""
    windows = memory.with_past(counted, frames - 1).unfold(1, frames, 1)
    total, count = ((windows if heeded is None else windows * heeded) @ _fading(counted, frames)).unbind(2)
    return total / count.clamp_min(1e-9)


@Constant
def _fading(frames: int) -> Tensor:
    return torch.arange(1.0, frames + 1)[:, None]
