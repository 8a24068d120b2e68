"""A filter for whole recordings as a graph that takes any length.

The length that the model sees depends on the signal, whose ends may be continued. A tracer cannot follow that, so the
steps before and after the model are traced apart, and the three graphs are joined.
"""

from dataclasses import replace
from typing import cast

import onnx
import torch
from onnx.compose import merge_models
from torch import Tensor, nn
from torch.nn.functional import pad

from ppo.export.tracing import traced
from ppo.inference.ends import LEAST_LENGTH, continuation
from ppo.inference.filter import Filter
from ppo.models.level import Level, measure

_PASSED_ON = ["places", "mean", "deviation", "flat"]


class _Before(nn.Module):
    def __init__(self, filter_: Filter) -> None:
        super().__init__()
        self.filter = filter_

    def forward(self, noisy: Tensor, noise: Tensor | None = None) -> tuple[Tensor, ...]:
        """The model's input, where the recording lies in that, and its level."""
        rows = noisy.view(1, -1, length := noisy.shape[-1])
        level = measure([rows])
        if noise is not None:
            level = replace(level, deviation=noise.double().expand_as(level.mean))
        wide, places = self.filter.normalise(rows, level), torch.arange(length)
        if self.filter.continues_ends:
            (past, future), is_long = self.filter.margins, places[-1] + 1 >= LEAST_LENGTH
            lacking = cast(int, torch.sym_max(LEAST_LENGTH - length, 0))
            first, last = (
                continuation(pad(side, (lacking, 0)), margin, min(past, future))
                for side, margin in ((wide.flip(-1), past), (wide, future))
            )
            starts, ends = ((side.abs().sum() > 0) & is_long for side in (first, last))
            every = torch.arange(past + length + future)
            kept = ((every >= past) | starts) & ((every < past + length) | ends)
            wide = torch.cat([first.flip(-1), wide, last], 2).index_select(2, kept.nonzero()[:, 0])
            places = places + past * starts.long()
        return wide, places, level.mean, level.deviation, level.flat


class _After(nn.Module):
    def __init__(self, filter_: Filter) -> None:
        super().__init__()
        self.normalisation, self.is_joint = filter_.model.normalisation, bool(filter_.model.channels)

    def forward(self, estimate: Tensor, places: Tensor, mean: Tensor, deviation: Tensor, flat: Tensor) -> Tensor:
        restored = self.normalisation.output_level(Level(mean, deviation, flat, False)).restore(estimate[..., places])
        rows = mean.float().where(flat, restored)[0]
        return rows if self.is_joint else rows[0]


def any_length_graph(filter_: Filter) -> onnx.ModelProto:
    """From `noisy` to `denoised`, each (time,) or, for a joint filter, (channels, time)."""
    names, before = filter_.model.channels, _Before(filter_)
    # Long, and on no grid, so that the tracer meets no special case.
    length = 2 * max(sum(filter_.margins), LEAST_LENGTH) + 101
    inputs = {"noisy": torch.randn(*[len(names)] if names else [], length, generator=torch.Generator())}
    inputs |= {"noise": torch.ones(())} if filter_.model.normalisation.unit == "noise" else {}
    wide, *passed_on = before(**inputs)
    later = {"estimate": pad(wide, (0, 7))} | dict(zip(_PASSED_ON, passed_on, strict=True))
    first = traced(before, inputs, ["wide", *_PASSED_ON], list(inputs)[:1])
    model = traced(filter_.any_length, {"wide": wide}, ["estimate"], ["wide"])
    last = traced(_After(filter_), later, ["denoised"], ["estimate", "places"])
    graph = merge_models(_private(first, "before/"), _private(model, "model/"), [("wide", "wide")])
    graph = merge_models(graph, _private(last, "after/"), [(name, name) for name in later])
    for port in (graph.graph.input[0], graph.graph.output[0]):
        port.type.tensor_type.shape.dim[-1].dim_param = "time"
    return graph


def _private(graph: onnx.ModelProto, prefix: str) -> onnx.ModelProto:
    """With the names inside it kept apart from those of other graphs."""
    return onnx.compose.add_prefix(graph, prefix, rename_inputs=False, rename_outputs=False)
