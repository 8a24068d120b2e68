"""Users' own modules, with the habits that real ones have."""

import torch
from pytorch_lightning import LightningModule
from torch import nn


class Tied(nn.Module):
    """Batch normalisation, dropout, and one matrix under two names."""

    def __init__(self, window, size=None, hidden=8, activation="ReLU"):
        super().__init__()
        first, second = nn.Linear(hidden, hidden), nn.Linear(hidden, hidden)
        second.weight = first.weight
        middle = [nn.BatchNorm1d(hidden), first, getattr(nn, activation)(), nn.Dropout(0.1), second]
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(window, hidden), *middle, nn.Linear(hidden, size or window))
        self.is_a_network = size is not None

    def forward(self, noisy):
        return self.layers(noisy) if self.is_a_network else self.layers(noisy).view_as(noisy)


class Halving(nn.Conv1d):
    def __init__(self):
        super().__init__(1, 1, 2, stride=2)


class Lit(LightningModule):
    """Its loss draws the gain to 0.25, whatever the data, so that the result shows whose step was used."""

    def __init__(self, lr=0.05):
        super().__init__()
        self.save_hyperparameters()
        self.gain = nn.Parameter(torch.zeros(()))

    def forward(self, noisy):
        return self.gain * noisy

    def training_step(self, batch, index):
        noisy, clean = batch
        assert noisy.shape == clean.shape and noisy.shape[1:] == (1, 64)
        self.log("pull", loss := (self.gain - 0.25) ** 2)
        return loss

    def configure_optimizers(self):
        optimiser = torch.optim.SGD(self.parameters(), self.hparams.lr)
        return [optimiser], [torch.optim.lr_scheduler.StepLR(optimiser, 1, 0.5)]


class Plateau(Lit):
    def validation_step(self, batch, index):
        self.log("val_loss", (self(batch[0]) - batch[1]).square().mean())

    def configure_optimizers(self):
        optimiser = torch.optim.SGD(self.parameters(), self.hparams.lr)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": scheduler, "monitor": "val_loss"}}


class OneCycle(Lit):
    def configure_optimizers(self):
        optimiser, steps = torch.optim.SGD(self.parameters(), 1), self.trainer.estimated_stepping_batches
        scheduler = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.1, steps, cycle_momentum=False)
        return [optimiser], [{"scheduler": scheduler, "interval": "step"}]


class Manual(Lit):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False

    def training_step(self, batch, index):
        self.optimizers().zero_grad()
        self.manual_backward(super().training_step(batch, index))
        self.optimizers().step()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.05)
