"""The default model: its stages in a row, and its loss. docs/model.md has a diagram and the equations."""

import math
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import Field, field_validator
from torch import Tensor, nn

from ppo.bases.stft import ShortTimeFourier
from ppo.errors import PpoError
from ppo.models.adaptive import repeats, trend
from ppo.models.adaptive.joint import Combiner
from ppo.models.adaptive.layout import Frames, Stages, choose_single_stage, choose_stages, measure_frames, resized
from ppo.models.adaptive.network import MAX_LAYERS, MAX_WIDTH
from ppo.models.adaptive.stages import LEVEL_CELLS, LocalLevel, SampleStage, SpectralStage
from ppo.models.base import Distance, Examples, Model, Reach, Recipe, each_channel, squared_error
from ppo.models.losses import log_loss

MAX_STAGES, MAX_JOINT_CHANNELS = 16, 256
MAX_REACH = 2**19
_UNTUNED_FRAME = 512


class Adaptive(Model):
    """Multi-stage time-frequency masking. It takes any length, and its output scales with its input.

    The last stage gives the mask on the STFT of the input. With `weights="unit"` that mask is real and in [0, 1], as
    in the paper. With "complex" it also moves each coefficient towards the earlier stages' estimate.
    """

    class Config(Model.Config):
        stages: Annotated[Stages, Field(min_length=1, max_length=MAX_STAGES)] | None = None
        """With None, `tuned` chooses them from the data."""
        frame: Annotated[int, Field(ge=16, le=8192)] | None = None
        """The frame, in samples, that the stages are chosen around. With None it is measured."""
        depth: Annotated[int, Field(ge=1, le=MAX_LAYERS)] | None = None
        width: Annotated[int, Field(ge=4, le=MAX_WIDTH)] | None = None
        """Layers and features of a stage in bands, where `stages` are chosen. The other stages grow in proportion."""
        single_stage: bool = False
        """Whether to choose one stage only, as `fast` does."""
        weights: Literal["unit", "complex"] | None = None
        """With None both are trained, and validation chooses. A single stage then uses a real mask."""
        detrend: bool = False
        """Whether a moving average is first subtracted, so that drift far larger than the signal does no harm."""
        bounded: bool = False
        """Whether the stages damp their changes to large coefficients."""
        warm: bool = False
        """Whether its weights come from another filter, and so are trained more gently."""
        channels: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_JOINT_CHANNELS)] | None = None
        """The names of the channels that it filters jointly."""
        may_part: bool = False
        """Whether validation may choose to filter those channels apart after all."""

        @field_validator("frame")
        @classmethod
        def _is_a_power_of_two(cls, frame: int | None) -> int | None:
            if frame and frame & (frame - 1):
                raise ValueError(f"must be a power of two, not {frame}")
            return frame

        @field_validator("stages")
        @classmethod
        def _starts_and_ends_on_the_stft(cls, stages: Stages | None) -> Stages | None:
            if stages and not (stages[0] and stages[-1]):
                raise ValueError("the first and the last stage need a frame")
            if stages and stages[0] and stages[0].repeats:
                raise ValueError("the first stage has no estimate to find repeats in")
            return stages

    config: Config
    study_keys: ClassVar[tuple[str, ...]] = ("depth", "width", "frame", "weights")
    scale_equivariant = True
    estimates_its_error = spares_channels = True

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        frame = self.config.frame or _UNTUNED_FRAME
        layout = self.config.stages or self.stages_for(Frames(frame, frame, frame))
        last = next(stage for stage in reversed(layout) if stage)
        self.combiner = Combiner(min(max(last.frame, 64), 512)) if self.channels else None
        self.lay_out(layout)
        # On validation data, training through the features helps a tonal layout and harms one that sees the phase.
        self.through_features = not (self.config.warm or any(stage.phase for stage in layout if stage))
        self.recipe = Recipe(
            learning_rate=0.003 if self.config.warm else 0.01,
            optimiser="muon",
            anneal=True,
            max_gradient_norm=0.1,
            mixed_precision=self.config.warm,  # A new model's layers are too narrow to gain from 16 bits.
            crop=max(16 * self.frame, 8 * self.reach.stride, 2048),  # Long enough that the edges do not dominate.
        )
        self.stages = nn.ModuleList(
            SpectralStage(stage, index == 0, 0 < index == len(layout) - 1, self.config.bounded)
            if stage
            else SampleStage()
            for index, stage in enumerate(layout)
        )

    @property
    def basis(self) -> ShortTimeFourier:
        return self._spectral_stages[-1].basis

    def lay_out(self, layout: Stages) -> None:
        """Work out the grid and the reach of these stages."""
        spectral = [stage for stage in layout if stage]
        self.frame = spectral[-1].frame
        """Of the STFT that `weights` refers to."""
        stride = max(stage.hop for stage in spectral)
        self.cell = min(max(spectral[-1].hop, 32), stride)
        stride = max(stride, trend.CELL * self.config.detrend, *(repeats.HOP for stage in spectral if stage.repeats))
        context = sum(stage.reach for stage in spectral) + (LEVEL_CELLS + 1) * self.cell
        context += trend.REACH * self.config.detrend
        if self.combiner:
            stride = max(stride, self.combiner.stride)
            self.combiner.reach = -(-self.combiner.reach // stride) * stride
            context += self.combiner.reach
        if context > MAX_REACH:
            raise PpoError(f"a reach of {context:,} samples is over the limit of {MAX_REACH:,}")
        self.reach = Reach(context, context, stride)
        # Cut on its own grid, a stage reaches one hop less far.
        reaches = [-(-(stage.reach - stage.hop) // stride) * stride if stage else 0 for stage in layout]
        self.margins = [sum(reaches[index:]) for index in range(len(reaches))]
        """For each stage, how far it and the later ones reach."""

    def tuned(self, examples: Examples) -> "Adaptive":
        if self.config.stages:
            return self
        frames, asked = measure_frames(examples.validation), self.config.frame
        if asked:
            frames = Frames(asked, asked if self.config.single_stage else frames.wiener, max(frames.longest, asked))
        return Adaptive(**dict(self.config) | {"stages": self.stages_for(frames)})

    @property
    def is_open(self) -> bool:
        return type(self) is Adaptive and not self.config.model_dump(
            exclude_defaults=True, exclude={"channels", "may_part"}
        )

    def hidden_matrices(self) -> list[nn.Parameter]:
        own = [matrix for stage in self._spectral_stages for matrix in stage.network.hidden_matrices()]
        return own + (self.combiner.hidden_matrices() if self.combiner else [])

    def variants(self) -> list[Model]:
        config = self.config
        weights = [config.weights] if config.weights or len(self.stages) == 1 else ["unit", "complex"]
        channels = [None, config.channels] if config.channels and config.may_part else [config.channels]
        if len(weights) == 1 == len(channels):
            return [self]
        return [self.changed(weights=kind, channels=names, may_part=False) for names in channels for kind in weights]

    def changed(self, architecture: "type[Adaptive] | None" = None, **settings: Any) -> "Adaptive":
        """A copy with other settings, which takes over the weights that it has a place for."""
        with torch.random.fork_rng(devices=[]):
            copy = (architecture or type(self))(**dict(self.config) | settings).to(next(self.parameters()).device)
        for kind in (SpectralStage, SampleStage):
            ours, theirs = ([stage for stage in model.stages if isinstance(stage, kind)] for model in (self, copy))
            for old, new in zip(ours, theirs, strict=False):
                places = new.state_dict()
                for name, weight in old.state_dict().items():
                    if name in places:  # A stage that becomes the last one gains an output.
                        places[name][: len(weight)] = weight
        if self.combiner and copy.combiner and self.combiner.frame == copy.combiner.frame:
            copy.combiner.load_state_dict(self.combiner.state_dict())
        copy.normalisation, copy.trained = self.normalisation, self.trained
        return copy.train(self.training)

    def forward(self, noisy: Tensor) -> Tensor:
        return self.forward_part(noisy, slice(0, noisy.shape[-1]))

    def forward_part(self, noisy: Tensor, part: slice) -> Tensor:
        if self.combiner is None:
            return self._apart(noisy, part)
        seen = _widened(part, self.combiner.reach)
        combined = self.combiner(noisy[..., seen], self._apart(noisy, seen))
        return combined[..., part.start - seen.start : part.stop - seen.start]

    def loss(self, noisy: Tensor, target: Tensor, distance: Distance = squared_error) -> Tensor:
        estimate, loss = self._estimate_and_loss(noisy.flatten(0, -2), target.flatten(0, -2), distance)
        if self.combiner is None:
            return loss
        # The stages learn nothing from the combiner, so that they serve as well without it.
        combined = self.combiner(noisy, estimate.detach().view_as(noisy))
        return (loss + log_loss(distance(combined, target))) / 2

    @each_channel
    def _apart(self, noisy: Tensor, part: slice) -> Tensor:
        coefficients, mask_logit = self._last_stage(noisy, part)
        seen = _widened(part, self.margins[-1])
        noisy = noisy[:, seen]
        if self.config.weights == "unit" and len(self.stages) > 1:
            coefficients = self._masked(noisy, mask_logit)
        return self.basis.inverse(coefficients, noisy.shape[1])[:, part.start - seen.start : part.stop - seen.start]

    def _estimate_and_loss(self, noisy: Tensor, target: Tensor, distance: Distance) -> tuple[Tensor, Tensor]:
        length, only_real = noisy.shape[1], self.config.weights == "unit"
        coefficients, mask_logit = self._last_stage(noisy)
        estimate = self.basis.inverse(coefficients, length)
        complex_loss = log_loss(distance(estimate, target))
        if self.config.weights == "complex" or len(self.stages) == 1:
            return estimate, complex_loss
        # The earlier stages learn mostly through the complex weights, so those are trained even where not wanted.
        rows = slice(len(noisy) if only_real else math.ceil(len(noisy) / 4))  # A second output needs few examples.
        masked = self.basis.inverse(self._masked(noisy[rows], mask_logit[rows]), length)
        loss = torch.lerp(complex_loss, log_loss(distance(masked, target[rows])), 0.5 if only_real else 0.02)
        return masked if only_real else estimate, loss

    def _masked(self, noisy: Tensor, mask_logit: Tensor) -> Tensor:
        # As pairs of real numbers, which an exported graph can multiply.
        return torch.view_as_complex(torch.view_as_real(self.basis.transform(noisy)) * mask_logit.sigmoid()[..., None])

    @each_channel
    def weights(self, noisy: Tensor) -> Tensor:
        coefficients, mask_logit = self._last_stage(noisy)
        if self.config.weights == "unit" or (len(self.stages) == 1 and not self.config.weights):
            return mask_logit.sigmoid().mT
        given = self.basis.transform(noisy)
        return (coefficients * given.conj() / given.abs().square().clamp_min(1e-30)).mT

    @property
    def _spectral_stages(self) -> list[SpectralStage]:
        return [stage for stage in self.stages if isinstance(stage, SpectralStage)]

    def stages_for(self, frames: Frames) -> Stages:
        if self.config.single_stage:
            return self.in_the_size_asked(choose_single_stage(frames, self.config.weights == "complex"), 16, 1)
        return self.in_the_size_asked(choose_stages(frames), 24, 2)

    def in_the_size_asked(self, stages: Stages, width: int, depth: int) -> Stages:
        """The stages come at this width and depth."""
        return resized(stages, (self.config.width or width) / width, (self.config.depth or depth) / depth)

    def local_level(self, noisy: Tensor) -> LocalLevel:
        """What the networks' features are relative to."""
        return LocalLevel.of(noisy, self.cell)

    def _last_stage(
        self, noisy: Tensor, part: slice | None = None, estimates: list[Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Run all stages. Each works only on the samples that can still reach `part`, by default the whole signal.

        The earlier stages' estimates are appended to `estimates`.
        """
        part = part or slice(0, noisy.shape[1])
        noisy = noisy - trend.trend(noisy) if self.config.detrend else noisy
        level, estimate, start = self.local_level(noisy), None, 0
        for stage, margin in zip(self.stages, self.margins, strict=True):
            seen = _widened(part, margin)
            kept, start = slice(seen.start - start, seen.stop - start), seen.start
            noisy, level = noisy[:, kept], level.after(kept.start)
            estimate = None if estimate is None else estimate[:, kept]
            result = stage(noisy, estimate, level, self.through_features or not self.training)
            if not isinstance(stage, SpectralStage):
                noisy = result
            elif stage is not self.stages[-1]:
                estimate = stage.basis.inverse(result[0], noisy.shape[1])
                if estimates is not None:
                    estimates.append(estimate)
        return result


def _widened(samples: slice, margin: int) -> slice:
    return slice(max(samples.start - margin, 0), samples.stop + margin)
