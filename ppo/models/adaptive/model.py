"""The passes in a row."""

import math
from copy import deepcopy
from dataclasses import asdict, replace
from typing import Any

import torch
from torch import Tensor, nn

from ppo.bases.stft import istft, stft
from ppo.errors import PpoError
from ppo.models.adaptive.ladder import Ladder, ladder, measure_frames
from ppo.models.adaptive.network import Shape
from ppo.models.adaptive.passes import LEVEL_CELLS, LocalLevel, SamplePass, SpectralPass
from ppo.models.base import Examples, Model
from ppo.study import ModelSpec

MAX_PASSES = 16
MAX_CONTEXT = 2**19


class Adaptive(Model):
    """Its output scales with its input, at any length.

    The last pass weights the coefficients of the input. With `weights="unit"` each weight is in [0, 1], as in the
    paper. With "complex" it is a + b S / X, which also moves the phase towards the earlier passes' estimate S.
    With None both are trained, for validation to choose between.
    """

    def __init__(self, passes: list[dict[str, Any] | None], weights: str | None = None) -> None:
        super().__init__()
        if not (0 < len(passes) <= MAX_PASSES and passes[0] and passes[-1] and weights in ("unit", "complex", None)):
            raise PpoError(f"the model needs 1 to {MAX_PASSES} passes with frames at both ends, and known weights")
        self.kind, self.spec = weights, ModelSpec(name="default")
        self.shapes: Ladder = [Shape(**shape) if shape else None for shape in passes]
        spectral = [shape for shape in self.shapes if shape]
        self.last = spectral[-1]
        self.frame = self.last.frame
        """Of the transform that `weights` refers to."""
        self.stride = max(shape.hop for shape in spectral)
        self.cell = min(max(self.last.hop, 32), self.stride)
        self.context = sum(shape.reach for shape in spectral) + (LEVEL_CELLS + 1) * self.cell
        if self.context > MAX_CONTEXT:
            raise PpoError(f"a reach of {self.context:,} samples is over the limit of {MAX_CONTEXT:,}")
        # Cut on its own grid, a pass reaches one hop less far.
        reaches = [-(-(shape.reach - shape.hop) // self.stride) * self.stride if shape else 0 for shape in self.shapes]
        self.margins = [sum(reaches[index:]) for index in range(len(reaches))]
        """For each pass, how far it and the later ones reach."""
        self.crop = max(16 * self.frame, 8 * self.stride, 2048)
        """A length to train on, in which the edges do not dominate."""
        self.passes = nn.ModuleList(
            SpectralPass(shape, index == 0, 0 < index == len(passes) - 1) if shape else SamplePass()
            for index, shape in enumerate(self.shapes)
        )

    @classmethod
    def from_spec(cls, spec: ModelSpec, window: int, relative: bool) -> "Adaptive":
        frame = spec.frame or 512
        return cls._on(spec, ladder(spec.name == "fast", frame, frame, frame))

    def tuned(self, examples: Examples) -> "Adaptive":
        sparse, parting, longest = measure_frames(examples.validation)
        fast = self.spec.name == "fast"
        if self.spec.frame:
            sparse, parting = self.spec.frame, self.spec.frame if fast else parting
        return self._on(self.spec, ladder(fast, sparse, parting, max(longest, sparse)))

    @classmethod
    def _on(cls, spec: ModelSpec, shapes: Ladder) -> "Adaptive":
        weights = spec.weights
        if len(shapes) == 1 and shapes[0]:  # with no estimate to lean on, a lone pass turns the phase only if told to
            weights = weights or "unit"
            shapes = [replace(shapes[0], phase=weights == "complex")]
        model = cls([asdict(shape) if shape else None for shape in shapes], weights)
        model.spec = spec
        return model

    def config(self) -> dict[str, Any]:
        return {"passes": [asdict(shape) if shape else None for shape in self.shapes], "weights": self.kind}

    def matrices(self) -> list[nn.Parameter]:
        return [matrix for one in self.passes if isinstance(one, SpectralPass) for matrix in one.network.matrices()]

    def finalists(self) -> list[Model]:
        if self.kind:
            return [self]
        unit, turning = deepcopy(self), deepcopy(self)
        unit.kind, turning.kind = "unit", "complex"
        return [unit, turning]

    def forward(self, noisy: Tensor) -> Tensor:
        return self.part(noisy, slice(0, noisy.shape[1]))

    def part(self, noisy: Tensor, own: slice) -> Tensor:
        coefficients, spare = self._last_pass(noisy, own)
        seen = _widened(own, self.margins[-1])
        if self.kind == "unit" and len(self.passes) > 1:
            coefficients = self._analysis(noisy[:, seen]) * spare.sigmoid()
        return self._synthesis(coefficients, noisy[:, seen])[:, own.start - seen.start : own.stop - seen.start]

    def loss(self, noisy: Tensor, clean: Tensor) -> Tensor:
        """Between the mean error and the mean of its logarithm: loud crops count more, but drown no others."""
        if self.kind == "complex" or len(self.passes) == 1:
            return _softened(self(noisy), clean)
        # The earlier passes learn mostly through the complex weights, so those are trained even where not wanted.
        coefficients, spare = self._last_pass(noisy)
        turned = _softened(self._synthesis(coefficients, noisy), clean)
        rows = slice(len(noisy) if self.kind else math.ceil(len(noisy) / 4))  # a spare output needs few examples
        unit = _softened(self._synthesis(self._analysis(noisy[rows]) * spare[rows].sigmoid(), noisy), clean[rows])
        return torch.lerp(turned, unit, 0.5 if self.kind else 0.02)

    def weights(self, noisy: Tensor) -> Tensor:
        coefficients, spare = self._last_pass(noisy)
        if self.kind == "unit":
            return spare.sigmoid().mT
        given = self._analysis(noisy)
        return (coefficients * given.conj() / given.abs().square().clamp_min(1e-30)).mT

    def _last_pass(self, noisy: Tensor, own: slice | None = None) -> tuple[Tensor, Tensor]:
        """Each pass works only on the samples that can still reach `own`, by default all."""
        own = own or slice(0, noisy.shape[1])
        level, estimate, start = LocalLevel.of(noisy, self.cell), None, 0
        # On validation data, training through the features helps the tonal ladder and harms the one that sees phase.
        deep = not (self.training and any(shape and shape.phase for shape in self.shapes))
        for one, shape, margin in zip(self.passes, self.shapes, self.margins, strict=True):
            seen = _widened(own, margin)
            kept, start = slice(seen.start - start, seen.stop - start), seen.start
            noisy, level = noisy[:, kept], level.after(kept.start)
            estimate = None if estimate is None else estimate[:, kept]
            result = one(noisy, estimate, level, deep)
            if not shape:
                noisy = result
            elif one is not self.passes[-1]:
                estimate = istft(result[0], shape.frame, shape.hop, noisy.shape[1])
        return result

    def _analysis(self, signal: Tensor) -> Tensor:
        return stft(signal, self.frame, self.last.hop)

    def _synthesis(self, coefficients: Tensor, like: Tensor) -> Tensor:
        return istft(coefficients, self.frame, self.last.hop, like.shape[1])


def _widened(samples: slice, margin: int) -> slice:
    return slice(max(samples.start - margin, 0), samples.stop + margin)


def _softened(estimate: Tensor, clean: Tensor) -> Tensor:
    errors = (estimate - clean).square().mean(1)
    typical = errors.detach().mean() + 1e-12
    value = (errors / typical + 0.5).log().mean()
    # The value shown is the plain MSE, which a learning curve can be read by; the gradient is the softened one's.
    return value - value.detach() + typical
