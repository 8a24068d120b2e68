"""A picture of one channel before and after, of its spectra and of the mask, gathered as the blocks go by."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ppo.atomic import atomic
from ppo.blind.excerpts import centred
from ppo.blind.survey import Survey
from ppo.inference.filter import Filter
from ppo.inference.guesswork import Stretches

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = 2000
EXCERPT = 2**16
CLOSE_UP = 1000
COLOURS = {"before": "#b0b0b0", "after": "#0b5cad"}
_BAND: dict[str, Any] = {"color": "#5aa9f0", "alpha": 0.6, "linewidth": 0, "zorder": 2}
_ALONE: dict[str, Any] = {"color": "#e69f00", "alpha": 0.25, "linewidth": 0}


class Mask(NamedTuple):
    """A trained filter, its rate over the signal's, and its weights for (a channel, an excerpt of that)."""

    filter: Filter
    ratio: float
    weights: Callable[[int, Tensor], Tensor | None]


class Sketch:
    """Keeps the outline of the first channel that varies, and an excerpt from its middle."""

    def __init__(self, survey: Survey, mask: Mask | None) -> None:
        self.survey, self.mask, self.info = survey, mask, survey.info
        info, ratio = survey.info, mask.ratio if mask else 1
        self.channel = next(iter(survey.varying), 0)
        self.columns = min(COLUMNS, info.samples)
        self.low, self.high = np.full((2, 2, self.columns), np.nan)
        self.excerpt = np.empty((2, min(int(EXCERPT / max(ratio, 1)), info.samples)))
        self.start = (info.samples - self.excerpt.shape[1]) // 2
        self.done = self.errors_done = 0
        self.errors, self.widest = np.zeros(self.excerpt.shape[1]), np.zeros(self.columns)
        """The error band's half width in the excerpt, and its greatest in each column."""
        self.noise_alone: Stretches | None = None

    def add(self, before: np.ndarray, after: np.ndarray) -> None:
        both = np.stack([before[self.channel], after[self.channel]])
        columns, firsts = self._place(both, self.done, self.excerpt)
        self.low[:, columns] = np.fmin(self.low[:, columns], np.fmin.reduceat(both, firsts, axis=1))
        self.high[:, columns] = np.fmax(self.high[:, columns], np.fmax.reduceat(both, firsts, axis=1))
        self.done += both.shape[1]

    def add_error(self, error: np.ndarray, noise_alone: Stretches) -> None:
        columns, firsts = self._place(error, self.errors_done, self.errors)
        self.widest[columns] = np.fmax(self.widest[columns], np.fmax.reduceat(error, firsts))
        self.errors_done, self.noise_alone = self.errors_done + len(error), noise_alone

    def _place(self, block: np.ndarray, done: int, excerpt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Copy the block's part of the excerpt. Returns the columns that it falls in, and where each begins."""
        places = done + np.arange(block.shape[-1])
        inside = (places >= self.start) & (places < self.start + excerpt.shape[-1])
        excerpt[..., places[inside] - self.start] = block[..., inside]
        return np.unique(places * self.columns // self.info.samples, return_index=True)

    def draw(self, path: Path, output: Survey) -> None:
        from matplotlib.figure import Figure

        weights = self.mask.weights(self.channel, torch.from_numpy(self.excerpt[:1])) if self.mask else None
        figure = Figure(figsize=(11, 8.5 if weights is None else 11), layout="constrained")
        panels = figure.subplots(3 if weights is None else 4)
        for panel in panels:
            panel.set_xlabel("seconds" if self.info.rate_hz else "samples")
        self._signals(panels[0], panels[1])
        self._spectra(panels[2], output)
        if self.mask and weights is not None:
            self._weights(panels[3], weights[0].abs().numpy(), self.mask.filter)
        # A name may hold characters that the font lacks.
        with atomic(path) as partial, warnings.catch_warnings(action="ignore", category=UserWarning):
            figure.savefig(partial, dpi=110)

    def _signals(self, whole: "Axes", close: "Axes") -> None:
        rate = self.info.rate_hz or 1.0
        peak = int(np.abs(centred(self.excerpt[1])).argmax())
        length = min(CLOSE_UP, max(self.excerpt.shape[1] // 5, 1))
        near = np.arange(length) + np.clip(peak - length // 2, 0, self.excerpt.shape[1] - length)
        times = np.repeat(np.arange(self.columns), 2) * (self.info.samples / self.columns / rate)
        for side, (label, colour) in enumerate(COLOURS.items()):
            whole.plot(
                times,
                np.stack([self.low[side], self.high[side]], 1).ravel(),
                colour,
                lw=0.7,
                label=label,
                zorder=1 + 2 * side,
            )
            close.plot((self.start + near) / rate, self.excerpt[side, near], colour, lw=1, zorder=1 + 2 * side)
        if self.noise_alone:
            low, high = self.low[1] - self.widest, self.high[1] + self.widest
            whole.fill_between(times[::2], low, high, label="90% error band", **_BAND)
            middle, width = self.excerpt[1, near], self.errors[near]
            close.fill_between((self.start + near) / rate, middle - width, middle + width, **_BAND)
            if spans := [(start, stop - start) for start, stop in self.noise_alone.spans(self.info.rate_hz)]:
                whole.broken_barh(spans, (0, 1), transform=whole.get_xaxis_transform(), label="noise alone", **_ALONE)
        title = f"{self.info.path.name}, {self.info.channels[self.channel]}".encode(errors="replace").decode()
        whole.set_title(title, parse_math=False, loc="left")
        whole.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False)
        close.set_title("Close-up")
        for panel in (whole, close):
            panel.set_ylabel(self.info.units[self.channel], parse_math=False)
            panel.margins(x=0)

    def _spectra(self, panel: "Axes", output: Survey) -> None:
        from matplotlib.mlab import psd

        rate = self.info.rate_hz or 1.0
        for survey, (label, colour) in zip((self.survey, output), COLOURS.items(), strict=True):
            if len(row := survey.diagnosis(self.channel).row) >= 32:
                frame = min(len(row) // 4, 2**14)
                density, hz = map(np.asarray, psd(row - row.mean(), frame, rate, noverlap=frame // 2))
                panel.semilogx(hz[1:], 10 * np.log10(density[1:] + 1e-300), colour, lw=0.8, label=label)
        panel.set(
            title="Power spectral density", xlabel="hertz" if self.info.rate_hz else "cycles a sample", ylabel="dB"
        )
        panel.margins(x=0)

    def _weights(self, panel: "Axes", weights: np.ndarray, filter_: Filter) -> None:
        rate = self.info.rate_hz or 1.0
        top, label = float(len(weights)), "coefficient or band"
        if not filter_.model.window and (weights.ndim == 1 or hasattr(filter_.model, "frame")):
            top, label = (filter_.rate_hz or rate) / 2, "hertz" if self.info.rate_hz else "cycles a sample"
        extent = (self.start / rate, (self.start + self.excerpt.shape[1]) / rate, 0, top)
        image = panel.imshow(
            weights.reshape(len(weights), -1), origin="lower", aspect="auto", extent=extent, vmin=0, vmax=1
        )
        panel.figure.colorbar(image, ax=panel, pad=0.01)
        panel.set(title="Weights: 1 keeps, 0 removes", ylabel=label)
