"""The steps of a Pipeline that come before its model."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from jupyter_stack.data.text import Array, as_number, level_key
from jupyter_stack.export.onnx.borrowed import borrowed
from jupyter_stack.export.onnx.curves import quantiles, splines
from jupyter_stack.export.onnx.graph import INT64, Graph, Tensor, Unconvertible, Wire, wires_of

_MOST_TABLE_CELLS = 20_000_000
_FUNCTIONS: dict[Any, Callable[[Graph, Tensor], Tensor]] = {
    None: lambda graph, x: x,
    np.log: lambda graph, x: graph.op("Log", x),
    np.log1p: lambda graph, x: graph.op("Log", graph.op("Add", x, 1.0)),
    np.exp: lambda graph, x: graph.op("Exp", x),
    np.expm1: lambda graph, x: graph.op("Sub", graph.op("Exp", x), 1.0),
    np.sqrt: lambda graph, x: graph.op("Sqrt", x),
    np.square: lambda graph, x: graph.op("Mul", x, x),
    np.abs: lambda graph, x: graph.op("Abs", x),
}


def function(graph: Graph, func: Any, x: Tensor) -> Tensor:
    if func not in _FUNCTIONS:
        raise Unconvertible(f"the function {getattr(func, '__name__', 'in a FunctionTransformer')} is Python code")
    return _FUNCTIONS[func](graph, x)


def transformed(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    if step is None or step == "passthrough" or hasattr(step, "fit_resample"):  # resampling is only for fitting
        return wires
    if step == "drop" or not wires:
        return []
    known = type(step).__module__.startswith(("sklearn.", "imblearn."))
    if known and hasattr(step, "get_support"):
        return [wires[at] for at in step.get_support(indices=True)]
    convert = _STEPS.get(type(step).__name__, _other) if known else _other
    made = convert(graph, step, wires)
    try:
        return [replace(wire, name=name) for wire, name in zip(made, step.get_feature_names_out(), strict=True)]
    except (AttributeError, ValueError):
        return made  # then no later step can be choosing columns by name


def without_names(model: Any) -> Any:
    """A shallow copy that takes plain arrays without a warning."""
    unnamed = object.__new__(type(model))
    vars(unnamed).update({name: value for name, value in vars(model).items() if name != "feature_names_in_"})
    return unnamed


def _like(wires: list[Wire], x: Tensor) -> list[Wire]:
    """The same columns with other numbers."""
    return [replace(wire, tensor=x, at=at, width=len(wires), levels=None) for at, wire in enumerate(wires)]


def _other(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    if not hasattr(step, "get_feature_names_out") or not type(step).__module__.startswith("sklearn."):
        raise Unconvertible(f"{type(step).__name__} has no ONNX form")
    width = len(step.get_feature_names_out())
    return wires_of(borrowed(graph, step, wires, width), width)


def _pipeline(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    for _, inner in step.steps:
        wires = transformed(graph, inner, wires)
    return wires


def _by_columns(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    places = pd.Series(range(len(wires)), pd.Index([wire.name for wire in wires], dtype=object))
    made = []
    for _, inner, columns in step.transformers_:
        words = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns).tolist()
        chooser = places.loc if any(isinstance(word, str) for word in words) else places.iloc
        chosen = chooser[columns if isinstance(columns, slice) else words]
        made += transformed(graph, inner, [wires[at] for at in chosen])
    return [replace(wire, sparse=step.sparse_output_) for wire in made]


def _union(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    return [wire for _, inner in step.transformer_list for wire in transformed(graph, inner, wires)]


def _function(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    return wires if step.func is None else _like(wires, function(graph, step.func, graph.matrix(wires)))


def _arithmetic(graph: Graph, wires: list[Wire], *operations: tuple[str, Any], narrowed: bool = False) -> Tensor:
    """In scikit-learn's own order and precision: a tree that follows may split on the last bit."""
    single = all(wire.single for wire in wires)
    x = graph.single(graph.matrix(wires)) if single else graph.matrix(wires)
    for kind, values in operations:
        if values is not None:
            x = graph.op(kind, x, values.astype(np.float32) if single and narrowed else values)
            x = graph.single(x) if single else x
    return x


def _standard(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    centre = step.mean_ if step.with_mean else None
    return _like(wires, _arithmetic(graph, wires, ("Sub", centre), ("Div", step.scale_), narrowed=True))


def _scaler(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    return _like(wires, _arithmetic(graph, wires, ("Sub", getattr(step, "center_", None)), ("Div", step.scale_)))


def _to_range(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    x = _arithmetic(graph, wires, ("Mul", step.scale_), ("Add", step.min_))
    return _like(wires, graph.op("Clip", x, *map(float, step.feature_range)) if step.clip else x)


def _projection(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    x = graph.op("Sub", graph.matrix(wires), step.mean_) if hasattr(step, "mean_") else graph.matrix(wires)
    scale = np.sqrt(step.explained_variance_) if getattr(step, "whiten", False) else 1
    return wires_of(graph.affine(x, step.components_.T / scale), len(step.components_))


def _polynomial(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    x = graph.op("Pad", graph.matrix(wires), [0, 0, 0, 1], 1.0)
    degree = max(int(step.powers_.sum(axis=1).max()), 1)
    terms = [np.repeat(np.arange(len(wires) + 1), [*powers, degree - powers.sum()]) for powers in step.powers_]
    product, *factors = (graph.columns(x, columns) for columns in np.transpose(terms))
    for factor in factors:
        product = graph.op("Mul", product, factor)
    return wires_of(product, len(terms))


def _imputer(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    if not pd.isna(step.missing_values):
        raise Unconvertible("a SimpleImputer whose missing_values is not NaN")
    kept = [(wire, fill) for wire, fill in zip(wires, step.statistics_, strict=True) if not pd.isna(fill)]
    numbers = [(wire, as_number(fill)) for wire, fill in kept if not wire.text]
    if any(fill is None for _, fill in numbers):
        raise Unconvertible("a SimpleImputer that fills numbers with text")
    plain, fills = [wire for wire, _ in numbers], [fill for _, fill in numbers]
    filled = iter(_like(plain, graph.filled(graph.matrix(plain), fills)) if plain else ())

    def gaps(wire: Wire) -> Tensor:
        return graph.op("Equal", wire.tensor, "") if wire.text else graph.op("IsNaN", graph.matrix([wire]))

    made = [
        replace(wire, tensor=graph.op("Where", gaps(wire), level_key(fill), wire.tensor)) if wire.text else next(filled)
        for wire, fill in kept
    ]
    flagged = step.indicator_.features_ if step.add_indicator else ()
    return [*made, *(Wire(at, graph.cast(gaps(wires[at]))) for at in flagged)]


def _encoder(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    """The encoder is asked about each level, which follows whatever it drops, groups or smooths."""
    step = without_names(step)
    owners = Counter(int(re.findall(r"\d+", name)[0]) for name in step.get_feature_names_out())
    made: list[Wire] = []
    for column, wire in enumerate(wires):
        known = [level for level in step.categories_[column].tolist() if not pd.isna(level)]
        if (len(known) + 2) * sum(owners.values()) > _MOST_TABLE_CELLS:
            raise Unconvertible(f"{type(step).__name__} has too many levels of {wire.name!r}")
        numeric = step.categories_[column].dtype.kind in "biuf"
        unseen = max(known, default=0) + 1.5 if numeric else "\0"
        own = slice(len(made), len(made) + owners[column])
        table = np.vstack([_encoded(step, column, cells)[:, own] for cells in (known, [unseen], [np.nan])])
        places = _places(graph, wire, known)
        if (refused := np.isinf(table).any(axis=1)).any():
            graph.refusals.append(graph.rows_of(np.where(refused, np.nan, 0)[:, None], places))
            table[refused] = 0
        if owners[column]:
            made += wires_of(graph.rows_of(table, places), owners[column], getattr(step, "sparse_output", False))
    return made


def _encoded(step: Any, column: int, cells: list[Any]) -> Array:
    """What the encoder makes of these cells in one column; infinity if it refuses them."""
    frame = pd.DataFrame({at: np.repeat(levels[:1], len(cells)) for at, levels in enumerate(step.categories_)})
    frame[column] = pd.Series(cells, dtype=object if step.categories_[column].dtype == object else None)
    try:
        output = step.transform(frame)
    except (TypeError, ValueError):
        return np.full((len(cells), len(step.get_feature_names_out())), np.inf)
    return np.asarray(output.toarray() if sparse.issparse(output) else output, dtype=float)


def _places(graph: Graph, wire: Wire, known: list[Any]) -> Tensor:
    """Each row's place in `known`; one more if it is unseen, and two more for a gap."""
    if wire.text:
        places = {spell(level): at for spell in (level_key, str) for at, level in enumerate(known)}
        return graph.lookup(wire.tensor, places | {"": len(known) + 1}, len(known))
    x, numbers = graph.matrix([wire]), np.array([as_number(level) for level in known], dtype=float)
    found = graph.affine(graph.cast(graph.op("Equal", x, numbers)), np.arange(-len(known), 0)[:, None], len(known))
    return graph.cast(graph.op("Where", graph.op("IsNaN", x), len(known) + 1.0, found), INT64)


_STEPS: dict[str, Callable[[Graph, Any, list[Wire]], list[Wire]]] = {
    "Pipeline": _pipeline,
    "ColumnTransformer": _by_columns,
    "FeatureUnion": _union,
    "FunctionTransformer": _function,
    "SimpleImputer": _imputer,
    "SplineTransformer": splines,
    "QuantileTransformer": quantiles,
    "MinMaxScaler": _to_range,
    "PolynomialFeatures": _polynomial,
    "StandardScaler": _standard,
    **dict.fromkeys(("RobustScaler", "MaxAbsScaler"), _scaler),
    **dict.fromkeys(("PCA", "IncrementalPCA", "TruncatedSVD"), _projection),
    **dict.fromkeys(("OneHotEncoder", "OrdinalEncoder", "TargetEncoder"), _encoder),
}
