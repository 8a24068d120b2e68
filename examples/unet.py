"""A small 1-D U-Net (Ronneberger et al., 2015; Stoller et al., 2018), as a competitor in a study.

    ppo sweep examples/unet.yaml --data DATA -o runs/unet

`UNet` is a plain module, which ppo trains with Adam on the squared error. `LitUNet` brings its own step and optimiser.
"""

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, interpolate, l1_loss


def block(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Sequential(nn.Conv1d(inputs, outputs, kernel, padding="same"), nn.BatchNorm1d(outputs), nn.LeakyReLU(0.1))


class UNet(nn.Module):
    """From noisy signals (batch, channels, time) to their estimates. Each of `depth` levels halves the rate."""

    def __init__(self, channels: int, depth: int = 4, width: int = 16, kernel: int = 9) -> None:
        super().__init__()
        self.down = nn.ModuleList(block(width if level else channels, width, kernel) for level in range(depth))
        self.middle = block(width, width, kernel)
        self.up = nn.ModuleList(block(2 * width, width, kernel) for _ in range(depth))
        self.out = nn.Conv1d(width + channels, channels, 1)

    def forward(self, noisy: Tensor) -> Tensor:
        hidden, skips = noisy, []
        for layer in self.down:
            skips.append(layer(hidden))
            hidden = avg_pool1d(skips[-1], 2, ceil_mode=True)
        hidden = self.middle(hidden)
        for layer, skip in zip(self.up, reversed(skips), strict=True):
            hidden = layer(torch.cat([interpolate(hidden, skip.shape[-1], mode="linear"), skip], dim=1))
        return self.out(torch.cat([hidden, noisy], dim=1))


class LitUNet(LightningModule):
    """A study's `learning_rates` arrive as `self.lr`."""

    def __init__(self, channels: int, depth: int = 4, width: int = 16, lr: float = 0.01) -> None:
        super().__init__()
        self.unet, self.lr = UNet(channels, depth, width), lr

    def forward(self, noisy: Tensor) -> Tensor:
        return self.unet(noisy)

    def training_step(self, batch: tuple[Tensor, Tensor], index: int) -> Tensor:
        noisy, clean = batch
        return l1_loss(self(noisy), clean)

    def configure_optimizers(self) -> tuple[list[torch.optim.Optimizer], list[torch.optim.lr_scheduler.LRScheduler]]:
        optimiser = torch.optim.AdamW(self.parameters(), self.lr)
        return [optimiser], [torch.optim.lr_scheduler.ExponentialLR(optimiser, 0.9)]
