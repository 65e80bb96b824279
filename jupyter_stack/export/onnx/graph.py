"""Building an ONNX graph. Numbers are doubles throughout, as scikit-learn's are, in tensors of rows by columns."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

ML = "ai.onnx.ml"
OPSETS = {"": 19, ML: 3}
_IR_VERSION = 9
DOUBLE, FLOAT, INT64, STRING = TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.INT64, TensorProto.STRING


class Unconvertible(Exception):
    """Says what has no ONNX form. The caller adds whose it is."""


class Tensor(str):
    """A tensor's name. Any other argument of `Graph.op` becomes a constant."""


@dataclass(frozen=True)
class Wire:
    """One column: its place in a tensor of numbers, or a tensor of text in which a gap is empty."""

    name: Hashable
    tensor: Tensor
    at: int = 0
    width: int = 1  # of the tensor
    text: bool = False
    levels: tuple[str, ...] | None = None  # if the numbers are the codes of a categorical column
    sparse: bool = False  # the learner was given it in a sparse matrix
    single: bool = False  # and in single precision


def wires_of(tensor: Tensor, width: int, sparse: bool = False) -> list[Wire]:
    return [Wire(at, tensor, at, width, sparse=sparse) for at in range(width)]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        # Columns of 0, or of NaN in the rows that a learner would refuse. They are added to the answer.
        self.refusals: list[Tensor] = []
        self.widest = 1  # the most numbers that any tensor holds for one row
        self._made: dict[Any, Tensor] = {}
        self._count = 0

    def fresh(self, stem: str) -> Tensor:
        self._count += 1
        return Tensor(f"/{stem}_{self._count}")

    def input(self, name: str, kind: int, width: int) -> Tensor:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", width]))
        return Tensor(name)

    def constant(self, values: Any) -> Tensor:
        array = np.asarray(values)
        array = array.astype({"f": np.float64, "i": np.int64, "U": object}.get(array.dtype.kind, array.dtype))
        key = (array.dtype.kind, array.shape, repr(array.tolist())) if array.size <= 64 else object()
        if key not in self._made:
            self._made[key] = self.fresh("constant")
            self.constants.append(numpy_helper.from_array(array, self._made[key]))
        return self._made[key]

    def op(self, kind: str, *inputs: Any, domain: str = "", **attributes: Any) -> Tensor:
        names = [one if isinstance(one, Tensor) else self.constant(one) for one in inputs]
        self.nodes.append(helper.make_node(kind, names, [output := self.fresh(kind)], domain=domain, **attributes))
        return output

    def cast(self, x: Tensor, to: int = DOUBLE) -> Tensor:
        return self.op("Cast", x, to=to)

    def single(self, x: Tensor) -> Tensor:
        """Rounded to single precision, as tree learners read their input."""
        return self.cast(self.cast(x, FLOAT))

    def columns(self, x: Tensor, positions: Iterable[int]) -> Tensor:
        return self.op("Gather", x, np.array(list(positions), dtype=np.int64), axis=1)

    def beside(self, tensors: Sequence[Tensor]) -> Tensor:
        return tensors[0] if len(tensors) == 1 else self.op("Concat", *tensors, axis=1)

    def matrix(self, wires: Sequence[Wire]) -> Tensor:
        if text := next((wire for wire in wires if wire.text), None):
            raise Unconvertible(f"the text column {text.name!r} reaches a step that isn't an encoder")
        self.widest = max(self.widest, len(wires))
        if (key := tuple((wire.tensor, wire.at) for wire in wires)) not in self._made:
            runs = []
            for (tensor, width), run in groupby(wires, lambda wire: (wire.tensor, wire.width)):
                positions = [wire.at for wire in run]
                runs.append(tensor if positions == list(range(width)) else self.columns(tensor, positions))
            self._made[key] = self.beside(runs)
        return self._made[key]

    def affine(self, x: Tensor, weights: Any, bias: Any = 0.0) -> Tensor:
        product = self.op("MatMul", x, np.asarray(weights, dtype=float))
        return self.op("Add", product, np.asarray(bias, dtype=float)) if np.any(bias) else product

    def filled(self, x: Tensor, values: Any) -> Tensor:
        return self.op("Where", self.op("IsNaN", x), np.asarray(values, dtype=float), x)

    def total(self, x: Tensor, axis: int = 1, keep: bool = True) -> Tensor:
        return self.op("ReduceSum", x, [axis], keepdims=int(keep))

    def mean(self, tensors: Sequence[Tensor]) -> Tensor:
        return tensors[0] if len(tensors) == 1 else self.op("Div", self.op("Sum", *tensors), float(len(tensors)))

    def normalised(self, x: Tensor) -> Tensor:
        return self.op("Div", x, self.total(x))

    def logistic(self, x: Tensor) -> Tensor:
        # onnxruntime's Sigmoid is an approximation in some builds.
        return self.op("Div", 1.0, self.op("Add", self.op("Exp", self.op("Neg", x)), 1.0))

    def both_sides(self, p: Tensor) -> Tensor:
        return self.affine(p, [[-1, 1]], [1, 0])

    def probabilities(self, margins: Tensor, width: int) -> Tensor:
        """From one log-odds a row, or one score a class."""
        return self.both_sides(self.logistic(margins)) if width == 1 else self.op("Softmax", margins, axis=1)

    def lookup(self, x: Tensor, places: Mapping[Any, int], default: int) -> Tensor:
        """The place of each text, or of each integer."""
        keys = "keys_strings" if isinstance(next(iter(places)), str) else "keys_int64s"
        tables = {keys: list(places), "values_int64s": [int(place) for place in places.values()]}
        return self.op("LabelEncoder", x, domain=ML, default_int64=default, **tables)

    def rows_of(self, table: Any, places: Tensor) -> Tensor:
        """A row of `table` for each row's one place."""
        return self.op("GatherND", table, places)

    def model(self, outputs: Mapping[str, tuple[Tensor, int, list[Any]]], metadata: Mapping[str, str]) -> bytes:
        """With each output's tensor, type and shape after the rows."""
        nodes = [*self.nodes, *(helper.make_node("Identity", [one[0]], [name]) for name, one in outputs.items())]
        declared = [helper.make_tensor_value_info(name, one[1], ["rows", *one[2]]) for name, one in outputs.items()]
        model = helper.make_model(
            helper.make_graph(nodes, "stack", self.inputs, declared, self.constants),
            opset_imports=[helper.make_opsetid(domain, version) for domain, version in OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="jupyter_stack",
        )
        onnx.helper.set_model_props(model, dict(metadata))
        return bytes(model.SerializeToString())
