"""The graph of a whole stack: its inputs, each member's preparation, and the levels."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jupyter_stack.data.table import Table
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import as_number, level_key
from jupyter_stack.ensemble.scores import ENSEMBLE, who
from jupyter_stack.errors import StackError
from jupyter_stack.export.onnx.graph import DOUBLE, INT64, STRING, Graph, Tensor, Unconvertible, Wire, wires_of
from jupyter_stack.export.onnx.learners import calibrated, output_of
from jupyter_stack.fitting.predictor import Predictor
from jupyter_stack.learners.member import Member
from jupyter_stack.learners.preparation import MISSING_LEVEL, Category, Document, Number, Preparation
from jupyter_stack.options import quoted

Outputs = dict[str, tuple[Tensor, int, list[Any]]]
_OUTPUT_NAMES = ("label", "probabilities", "prediction")
_HALF_A_MILLISECOND = 0.0005 / 86_400  # in days, whose rounding could put an hour's start in the one before


@dataclass(frozen=True)
class Assembled:
    graph: Graph
    inputs: list[str]
    outputs: Outputs
    members: dict[str, Tensor]  # each one's predictions


def refusal(name: str, why: str) -> StackError:
    drop = "choose another with `%stack set --meta auto`" if name == ENSEMBLE else f"run `%stack drop {quoted(name)}`"
    return StackError(
        f"{who(name)} can't go into an ONNX file: {why}. Nothing was written. "
        f"Save a .stack file, which holds any learner, or {drop}."
    )


def assemble(predictor: Predictor, features: Table) -> Assembled:
    graph, wiring = Graph(), predictor.wiring
    raw = _inputs(graph, features)
    width = wiring.target.width
    members: dict[str, Tensor] = {}
    # A learner that the metalearner gives no weight is left out, and any finite column can stand in for it.
    blank = dict.fromkeys((name for level in wiring.levels for name in level), np.empty(wiring.target.shape(0)))
    for level in range(len(wiring.levels)):
        wires: dict[Hashable, Wire] = {} if features.matrix is not None else {wire.name: wire for wire in raw}
        below = [name for name in wiring.levels[level - 1] if name in members]
        for name in wiring.levels[level - 1] if level else ():
            tensor = members.get(name) or (members[below[0]] if below else _nothing(graph, raw, width))
            wires |= {column: Wire(column, tensor, at, width) for at, column in enumerate(wiring.column_names(name))}
        for name, table in wiring.inputs(level, features.take(slice(0)), blank).items():
            if name not in predictor.members:
                continue
            if not predictor.members[name]:
                raise refusal(name, "it was added as predictions, so it has no model")
            given = [*(wires[column] for column in table.names), *(raw if table.matrix is not None else ())]
            try:
                made = [_member(graph, member, table, given) for member in predictor.members[name]]
            except Unconvertible as error:
                raise refusal(name, str(error)) from error
            except Exception as error:
                raise refusal(name, f"converting it raised {type(error).__name__}: {error}") from error
            members[name] = graph.mean(made)
    outputs = _outputs(graph, members[ENSEMBLE], wiring.target, predictor.thresholds[ENSEMBLE])
    return Assembled(graph, [one.name for one in graph.inputs], outputs, members)


def _nothing(graph: Graph, raw: list[Wire], width: int) -> Tensor:
    """Zeros, for as many rows as there are."""
    rows = graph.op("Shape", raw[0].tensor, end=1)
    return graph.op("Expand", 0.0, graph.op("Concat", rows, [width], axis=0))


def _inputs(graph: Graph, features: Table) -> list[Wire]:
    columns = features.columns
    if features.form in ("array", "sparse") and all(column.kind == "number" for column in columns):
        width = features.span or features.width
        wires = wires_of(graph.input("X", DOUBLE, width), width, features.matrix is not None)
        return [replace(wires[at], name=at) for at in features.names if isinstance(at, int)] or wires
    names: dict[str, Any] = {}
    for column in columns:
        name = str(column.name)
        while not name or name in names or name in _OUTPUT_NAMES:
            name += "_"
        names[name] = column
    tensors = [graph.input(name, STRING if one.kind == "category" else DOUBLE, 1) for name, one in names.items()]
    numbers = [tensor for tensor, column in zip(tensors, columns, strict=True) if column.kind != "category"]
    together = iter(wires_of(graph.beside(numbers), len(numbers)) if numbers else ())
    return [
        Wire(column.name, tensor, text=True) if column.kind == "category" else replace(next(together), name=column.name)
        for tensor, column in zip(tensors, columns, strict=True)
    ]


def _member(graph: Graph, member: Member, table: Table, wires: list[Wire]) -> Tensor:
    wires, target = _prepared(graph, member.preparation, table, wires), member.target
    if member.calibrator is None:
        output = output_of(graph, member.estimator, wires)
    else:
        output = calibrated(graph, member.calibrator, member.estimator, wires)
    if member.seen is None:
        return output
    spread = np.eye(target.n_classes)[member.seen]
    return graph.op(
        "Clip", graph.affine(output, spread[:, [target.positive]] if target.n_classes == 2 else spread), 0.0, 1.0
    )


def _prepared(graph: Graph, preparation: Preparation, table: Table, wires: list[Wire]) -> list[Wire]:
    if preparation.needs.encoding == "text":
        raise Unconvertible("a text vectorizer has no exact ONNX form")
    if preparation.needs.encoding == "raw":
        singles = {column.name for column in table.columns if column.values.dtype == np.float32}
        return [replace(wire, single=wire.name in singles) for wire in wires]
    encoders = preparation.encoders
    numbers = iter(_numbers(graph, [one for one in encoders if isinstance(one, Number)], wires))
    made = []
    for one in encoders:
        if isinstance(one, Document):
            raise Unconvertible("CatBoost's text features have no ONNX form")
        made += [next(numbers)] if isinstance(one, Number) else _category(graph, one, preparation, table, wires)
    made = [replace(wire, name=name) for wire, name in zip(made, preparation.names, strict=True)]
    if table.matrix is None:
        single = np.asarray(preparation.apply(table)).dtype == np.float32
        return [replace(wire, single=single) for wire in made]
    return [replace(wire, sparse=preparation.needs.takes_sparse) for wire in (*made, *wires[len(table.columns) :])]


def _numbers(graph: Graph, encoders: list[Number], wires: list[Wire]) -> list[Wire]:
    """All at once, since each node of the graph costs a row more than its arithmetic does."""
    if not encoders:
        return []
    read = [
        Wire(0, graph.op("Add", _nothing(graph, wires, 1), np.nan)) if one.constant
        else Wire(0, _calendar(graph, graph.matrix([wires[one.position]]), one.part)) if one.part
        else wires[one.position]
        for one in encoders
    ]  # fmt: skip
    x = graph.matrix(read)
    if any(one.origin for one in encoders):
        x = graph.op("Sub", x, [one.origin for one in encoders])
    if any(one.fill is not None for one in encoders):
        x = graph.filled(x, [np.nan if one.fill is None else one.fill for one in encoders])
    return wires_of(x, len(encoders))


def _calendar(graph: Graph, days: Tensor, part: str) -> Tensor:
    def over(x: Tensor, divisor: Any) -> Tensor:
        return graph.op("Floor", graph.op("Div", x, np.array(divisor, dtype=float)))

    def wrapped(x: Tensor, period: float) -> Tensor:
        return graph.op("Sub", x, graph.op("Mul", over(x, period), float(period)))

    def mixed(x: Tensor, factors: dict[int, int]) -> Tensor:
        """The sum of each factor times the whole part of `x` over its key."""
        return graph.affine(over(x, list(factors)), [[factor] for factor in factors.values()])

    days = graph.op("Add", days, _HALF_A_MILLISECOND)
    if part == "hour":
        return wrapped(graph.op("Floor", graph.op("Mul", days, 24.0)), 24)
    if part == "day_of_week":
        return wrapped(graph.op("Add", over(days, 1), 3.0), 7)  # 1970 began on a Thursday
    # Howard Hinnant's civil_from_days: years that begin in March, in a calendar that repeats every 400 of them.
    day = wrapped(graph.op("Add", over(days, 1), 719_468.0), 146_097)
    year = over(mixed(day, {1: 1, 1_460: -1, 36_524: 1, 146_096: -1}), 365)
    day = graph.op("Sub", day, mixed(year, {1: 365, 4: 1, 100: -1}))
    since_march = over(graph.affine(day, [[5]], 2), 153)
    return graph.op("Add", wrapped(graph.op("Add", since_march, 2.0), 12), 1.0)


def _category(graph: Graph, encoder: Category, preparation: Preparation, table: Table, wires: list[Wire]) -> list[Wire]:
    wire, count, needs = wires[encoder.position], len(encoder.names), preparation.needs
    if wire.text:
        levels = table.columns[encoder.position].levels
        # A caller of the bare graph may spell a level as training did, stray spaces and all.
        spelled = {str(one): level_key(one) for one in (levels.values if levels else ())}
        slots: Mapping[str, int] = {text: encoder.slots[key] for text, key in spelled.items() if key in encoder.slots}
        codes = graph.cast(graph.lookup(wire.tensor, {"": count, **slots, **encoder.slots}, count))
    else:
        matches = graph.op("Equal", graph.matrix([wire]), np.array([as_number(key) for key in encoder.slots], float))
        codes = graph.affine(graph.cast(matches), np.array([*encoder.slots.values()])[:, None] - count, count)
    if needs.encoding == "onehot":
        return wires_of(graph.cast(graph.op("Equal", codes, np.arange(count, dtype=float))), count)
    if needs.encoding == "native":
        return [Wire(0, codes, levels=(*encoder.names, MISSING_LEVEL))]
    if needs.encoding == "dtype" or (needs.takes_gaps and count):
        codes = graph.op("Where", graph.op("Equal", codes, float(count)), np.nan, codes)
    return [Wire(0, codes)]


def _outputs(graph: Graph, x: Tensor, target: Target, threshold: float) -> Outputs:
    x = graph.op("Sum", x, *graph.refusals) if graph.refusals else x
    if target.classes is None:
        x = graph.op("Exp", x) if target.transform else x
        x = graph.op("Sub", x, 1.0) if target.transform == "log1p" else x
        return {"prediction": (graph.op("Squeeze", x, [1]), DOUBLE, [])}
    kind = {"i": INT64, "u": INT64, "b": INT64, "f": DOUBLE}.get(target.classes.dtype.kind, STRING)
    labels = target.classes.astype({INT64: np.int64, DOUBLE: float, STRING: str}[kind])
    if target.n_classes == 2:
        called = graph.op("Squeeze", graph.cast(graph.op("Greater", x, float(threshold)), INT64), [1])
        labels = labels if target.positive else labels[::-1]
        x = graph.both_sides(x if target.positive else graph.op("Sub", 1.0, x))
    else:
        called = graph.op("ArgMax", x, axis=1, keepdims=0)
    return {"label": (graph.op("Gather", labels, called), kind, []), "probabilities": (x, DOUBLE, [target.n_classes])}
