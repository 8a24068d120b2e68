"""A live filter as a graph for one step, with its state as one vector."""

import math

import numpy as np
import onnx
import torch
from onnxruntime import InferenceSession
from torch import Tensor, nn

from ppo.export.tracing import traced
from ppo.models.live.model import Live


class _Step(nn.Module):
    def __init__(self, model: Live) -> None:
        super().__init__()
        self.model = model
        self.shapes = [part.shape for part in model.step(torch.zeros(1, model.hop), ())[1]]
        self.sizes = [shape.numel() for shape in self.shapes]

    def forward(self, noisy: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        parts = [part.view(shape) for part, shape in zip(state.split(self.sizes), self.shapes, strict=True)]
        denoised, parts = self.model.step(noisy[None], parts)
        return denoised[0], torch.cat([part.flatten() for part in parts])


def step_graph(model: Live) -> onnx.ModelProto:
    step = _Step(model)
    inputs = {"noisy": torch.zeros(model.hop), "state": torch.zeros(sum(step.sizes))}
    return traced(step, inputs, ["denoised", "next_state"])


def run_steps(session: InferenceSession, signal: np.ndarray) -> np.ndarray:
    """A whole recording through an exported step, with the delay taken out."""
    (hop,), size = (port.shape for port in session.get_inputs())
    delay, state = int(session.get_modelmeta().custom_metadata_map["delay"]), np.zeros(size, np.float32)
    blocks = np.pad(signal, (0, delay + -len(signal) % hop), constant_values=math.nan).reshape(-1, hop)
    for block in blocks:
        block[:], state = session.run(None, {"noisy": block, "state": state})
    return blocks.ravel()[delay : delay + len(signal)]
