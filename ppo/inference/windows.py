"""The adapter that lets a model of one fixed length, as in the paper, take a signal of any length."""

import torch
from torch import Tensor

from ppo.models.base import Model, Reach
from ppo.models.normalisation import PositionScaler


class FixedWindows(Model):
    """Weighted overlap-add: the model runs on windows that overlap by half, and a Hann fade averages the results.

    A signal of exactly one window goes to the model as it is. The paper's scaler is applied to each window.
    """

    def __init__(self, model: Model, length: int) -> None:
        super().__init__()
        self.model, self.length = model, length
        self.reach = Reach(length, length, _hop(length))
        self.scaler = model.normalisation if isinstance(model.normalisation, PositionScaler) else None

    def forward(self, noisy: Tensor) -> Tensor:
        samples = noisy.shape[-1]
        if isinstance(samples, int) and samples == self.length:  # An exported graph's length is open.
            return self._on_windows(noisy)
        where = positions(samples, self.length, noisy.device)
        results = self._on_windows(self._cut(noisy, where))
        places = torch.arange(self.length, dtype=results.dtype, device=noisy.device)
        # It is nowhere zero, so the ends count too, but for what only fills the window of a shorter signal.
        fade = torch.sin((places + 0.5) * (torch.pi / self.length)).square() * (places < samples)
        faded = (results * fade).unflatten(0, (len(noisy), -1)).transpose(1, 2).flatten(2)
        total = results.new_zeros(noisy.shape).scatter_add(2, where.flatten().expand_as(faded), faded)
        return total / fade.new_zeros(samples).scatter_add(0, where.flatten(), fade.expand(where.shape).flatten())

    def weights(self, noisy: Tensor) -> Tensor | None:
        """(batch, channels, coefficients, windows). Where a window has frames, they follow each other."""
        windows = self._cut(noisy, positions(noisy.shape[-1], self.length, noisy.device))
        weights = self.model.weights(self.scaler.scaled(windows) if self.scaler else windows)
        return None if weights is None else weights.unflatten(0, (len(noisy), -1)).movedim(1, 3).flatten(3)

    def _cut(self, signal: Tensor, where: Tensor) -> Tensor:
        """(batch, channels, time) to (batch * windows, channels, window)."""
        return signal.index_select(2, where.flatten()).unflatten(2, where.shape).transpose(1, 2).flatten(0, 1)

    def _on_windows(self, windows: Tensor) -> Tensor:
        return self.scaler.unscaled(self.model(self.scaler.scaled(windows))) if self.scaler else self.model(windows)


def positions(length: int, window: int, device: torch.device) -> Tensor:
    """The sample at each place of each window: (windows, window).

    Windows overlap by half, and the last ends with the signal. A shorter signal is mirrored to fill the window.

    >>> positions(7, 4, torch.device("cpu")).tolist(), positions(3, 4, torch.device("cpu")).tolist()
    ([[0, 1, 2, 3], [2, 3, 4, 5], [3, 4, 5, 6]], [[0, 1, 2, 2]])
    """
    last = torch.sym_max(length - window, 0)
    starts = torch.arange(0, last + _hop(window), _hop(window), device=device).clamp(max=last)
    places = (starts[:, None] + torch.arange(window, device=device)) % (2 * length)
    return places.minimum(2 * length - 1 - places)


def _hop(window: int) -> int:
    return max(window // 2, 1)
