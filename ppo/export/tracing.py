"""From a module to an ONNX graph."""

import logging
import operator
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO

import onnx
import onnx_ir as ir
import torch
from onnx_ir.passes import common
from onnxscript import INT64, optimizer
from onnxscript import opset20 as op
from torch import Tensor, nn

OPSET = 20


def traced(
    module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], any_length: Collection[str] = ()
) -> onnx.ModelProto:
    """The last axis of the inputs that are named in `any_length` is left open."""
    examples = tuple(inputs.values())
    open_axes = [
        {one.ndim - 1: torch.export.Dim.DYNAMIC} if name in any_length else None for name, one in inputs.items()
    ]
    with torch.no_grad(), _quiet():
        module.eval()(*examples)  # Its cached constants then enter the graph as numbers.
        program = torch.onnx.export(
            module,
            examples,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=tuple(open_axes) if any_length else None,
            opset_version=OPSET,
            custom_translation_table={
                operator.floordiv: _floor_division,
                operator.mod: _remainder,
                torch.ops.aten.remainder.Scalar: _remainder,
            },
            verbose=False,
            optimize=False,  # Its rules take a floor such as 1e-30 for zero, and drop it.
        )
        assert program
        optimizer.inline(program.model)
        optimizer.fold_constants(program.model, onnx_shape_inference=not any_length, output_size_limit=2**12)
        optimizer.remove_unused_nodes(program.model)
        common.ClearMetadataAndDocStringPass()(program.model)  # They hold the paths of this machine.
        common.NameFixPass()(program.model)
    graph = ir.serde.serialize_model(program.model)
    if any_length:  # They need hold only near the example's length, and a runtime would trust them.
        del graph.graph.value_info[:]
    return graph


def _remainder(length: INT64, divisor: INT64) -> INT64:
    return op.Mod(length, divisor)


def _floor_division(length: INT64, divisor: INT64) -> INT64:
    """The exporter's own rounds a negative quotient towards zero."""
    return op.Div(op.Sub(length, op.Mod(length, divisor)), divisor)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter's remarks concern the authors of a model, and not its users."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(level)
