"""skl2onnx's conversion of any other scikit-learn step, set into the graph. It is in single precision."""

import warnings
from typing import Any

from onnx import compose

from jupyter_stack.export.onnx.graph import FLOAT, OPSETS, Graph, Tensor, Unconvertible, Wire


def borrowed(graph: Graph, model: Any, wires: list[Wire], width: int) -> Tensor:
    """Its probabilities if it has them, else its predictions, or what it transforms its input to."""
    name = type(model).__name__
    if not type(model).__module__.startswith("sklearn.") or any(wire.text for wire in wires):
        raise Unconvertible(f"{name} has no ONNX form")
    try:
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import FloatTensorType

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            converted = convert_sklearn(
                model,
                initial_types=[("X", FloatTensorType([None, len(wires)]))],
                target_opset=OPSETS,
                options={id(model): {"zipmap": False}} if hasattr(model, "classes_") else None,
            )
    except Exception as error:
        raise Unconvertible(f"{name} has no ONNX form") from error
    if any(node.domain not in OPSETS for node in converted.graph.node):
        raise Unconvertible(f"{name} needs operators that aren't standard")
    inner = compose.add_prefix_graph(converted.graph, graph.fresh(name) + "/")
    graph.cast(graph.matrix(wires), FLOAT)
    graph.nodes[-1].output[0] = inner.input[0].name
    graph.nodes += inner.node
    graph.constants += inner.initializer
    return graph.op(
        "Reshape", graph.cast(Tensor(inner.output[-1 if hasattr(model, "classes_") else 0].name)), [-1, width]
    )
