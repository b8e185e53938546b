"""Gives an exported policy the columns of its table as inputs, with categories as text."""

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper

from ...core.errors import InputError
from ...core.spaces.labels import Labels
from .model import OUTPUT
from .observations import Arrays

_INNER = "rlrun::"
"""The prefix that keeps the model's own names apart from the columns'."""


def with_columns(model: onnx.ModelProto, labels: Labels) -> onnx.ModelProto:
    """Return a model whose inputs, one for each column in order, have the columns' titles."""
    if OUTPUT in labels.columns:
        raise InputError(f"the column {OUTPUT} would have the name of the model's output. Rename it.")
    model = compose.add_prefix(model, _INNER, rename_outputs=False)
    graph, nodes = model.graph, []
    for given, (title, categories) in zip(graph.input, labels.columns.items(), strict=True):
        inner, given.name = given.name, title
        if not categories:
            nodes.append(helper.make_node("Identity", [title], [inner]))
            continue
        # An unknown category gets a code past the last, so that looking it up fails.
        codes, known = np.arange(len(categories)), f"{inner}/known"
        table = {"keys_strings": categories, "values_int64s": codes.tolist(), "default_int64": len(codes)}
        nodes.append(
            helper.make_node("LabelEncoder", [title], [f"{inner}/code"], domain="ai.onnx.ml", **table)
        )
        nodes.append(
            helper.make_node("Gather", [known, f"{inner}/code"], [inner], f"a known category of {title}")
        )
        graph.initializer.append(numpy_helper.from_array(codes, known))
        given.type.tensor_type.elem_type = TensorProto.STRING
    for node in reversed(nodes):
        graph.node.insert(0, node)
    if any(labels.columns.values()):
        model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 2))
    return model


def as_columns(samples: Arrays, labels: Labels) -> Arrays:
    """Return a batch as the model `with_columns` takes it."""
    return {
        title: np.array(categories, object)[values] if categories else values
        for values, (title, categories) in zip(samples.values(), labels.columns.items(), strict=True)
    }


def described(columns: Arrays) -> dict[str, str]:
    """Return each column's type and shape as text, by its title."""
    return {
        title: f"{'string' if each.dtype == object else each.dtype}[batch]" for title, each in columns.items()
    }
