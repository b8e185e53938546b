"""Tracing a torch module into an ONNX model, with torch's exporter."""

import logging
import warnings
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from onnx import helper
from torch import nn

from ...core.errors import ConfigError
from ...core.wording import clipped
from .observations import Arrays

OPSET = 18
OUTPUT = "q_values"


def to_onnx(
    module: nn.Module, example: Arrays, outputs: list[str], metadata: dict[str, str]
) -> onnx.ModelProto:
    """Trace a module that takes a list of tensors like `example`'s. The batch may then have any size."""
    model = _trace(module, example, outputs)
    if not all(each.type.tensor_type.shape.dim[0].dim_param for each in model.graph.input):
        raise _refusal("it works for only one size of batch.")  # torch fixes the size without an error.
    _remove_annotations(model)
    # torch declares a later version of the file format than the graph needs, which older runtimes refuse.
    model.ir_version = helper.find_min_ir_version_for(model.opset_import, ignore_unknown=True)
    model.producer_name, model.producer_version = "rlrun", ""
    helper.set_model_props(model, metadata)
    return model


def _trace(module: nn.Module, example: Arrays, outputs: list[str]) -> onnx.ModelProto:
    batch = torch.export.Dim("batch")
    try:
        with _quiet(), torch.no_grad():
            program = torch.onnx.export(
                module.eval(),
                ([torch.tensor(array) for array in example.values()],),
                input_names=list(example),
                output_names=outputs,
                dynamic_shapes=([{0: batch} for _ in example],),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise _refusal(str(error.__cause__ or error).strip().partition("\n")[0]) from error
    assert program is not None
    return program.model_proto


def _refusal(cause: str) -> ConfigError:
    return ConfigError(
        "agent",
        f"torch cannot write this module as ONNX: {clipped(cause)}\nA network or head of your own must keep "
        "to torch's operators, and not branch on its input's values or on the batch's size. "
        "--debug shows torch's report.",
    )


def _remove_annotations(message: Any) -> None:
    """Clear torch's notes from every level of a protocol buffer. They hold stack traces with local paths."""
    for field, value in message.ListFields():
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                _remove_annotations(inner)


@contextmanager
def _quiet() -> Generator[None]:
    """Silence the exporter's reports on its own internals, such as packages that it could have used."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
