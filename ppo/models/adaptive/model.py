from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, pad

from ppo.bases.base import whole_number
from ppo.bases.stft import istft, stft
from ppo.models.base import Model
from ppo.study import ModelSpec


class Adaptive(Model):
    def __init__(self, frame: int = 512) -> None:
        super().__init__()
        self.frame = whole_number("frame", frame, 16, 8192)
        self.stride, self.context, self.crop = frame // 2, 12 * frame, 16 * frame
        self.net = nn.ModuleDict(
            {"hidden": nn.Sequential(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU()), "out": nn.Conv2d(8, 1, 3, padding=1)}
        )

    @classmethod
    def from_spec(cls, spec: ModelSpec, window: int, relative: bool) -> "Adaptive":
        return cls(spec.frame or 256)

    def config(self) -> dict[str, Any]:
        return {"frame": self.frame}

    def _weights(self, spectrum: Tensor) -> Tensor:
        power = torch.view_as_real(spectrum).square().sum(-1)
        return self.net["out"](self.net["hidden"]((power + 1e-6).log()[:, None] / 3))[:, 0].sigmoid()

    def forward(self, noisy: Tensor) -> Tensor:
        spectrum = stft(noisy, self.frame, self.stride)
        return istft(spectrum * self._weights(spectrum), self.frame, self.stride, noisy.shape[-1])

    def weights(self, noisy: Tensor) -> Tensor:
        return self._weights(stft(noisy, self.frame, self.stride)).mT
