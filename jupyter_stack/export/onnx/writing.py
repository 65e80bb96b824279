"""Converting a stack, and comparing the graph with it before anything is written."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime

from jupyter_stack.data.columns import Column, read_column
from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.table import Table
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import StackError
from jupyter_stack.export.layout import Json, write_schema, write_target
from jupyter_stack.export.manifest import versions_of
from jupyter_stack.export.onnx.assembly import Assembled, assemble, refusal
from jupyter_stack.export.onnx.graph import DOUBLE
from jupyter_stack.export.onnx.runner import LAYOUT, MANIFEST, Runner
from jupyter_stack.fitting.predictor import Predictor
from jupyter_stack.learners.anatomy import parts
from jupyter_stack.learners.libraries import comes_from

# A row within rounding of a split can go the other way, so a few rows may differ by any amount.
TOLERANCE, LEAST_SHARE = 1e-4, 0.995
_CHECKED_ROWS, _CHANGED_SHARE = 1_000, 0.2
_CHUNK_CELLS, _MOST_CHUNK_ROWS = 4_000_000, 5_000


def write_graph(predictor: Predictor, data: Dataset, manifest: Json) -> bytes:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # those of encoders, about the unseen levels that they are asked about
        built = assemble(predictor, data.features)
        layout = {
            "schema": write_schema(predictor.schema),
            "target": write_target(predictor.wiring.target),
            "inputs": built.inputs,
            "chunk_rows": int(np.clip(_CHUNK_CELLS // built.graph.widest, 1, _MOST_CHUNK_ROWS)),
        }
        manifest = manifest | {"versions": versions_of([onnx.__name__, onnxruntime.__name__]), "has_code": False}
        metadata = {MANIFEST: json.dumps(manifest), LAYOUT: json.dumps(layout)}
        _compare(built, _runner(built, metadata), predictor, data)
    return built.graph.model(built.outputs, metadata)


def _runner(built: Assembled, metadata: dict[str, str]) -> Runner:
    """For the same graph, with each member's predictions as more outputs."""
    extra = {f"/member/{name}": (tensor, DOUBLE, [None]) for name, tensor in built.members.items()}
    try:
        return Runner(built.graph.model(built.outputs | extra, metadata))
    except Exception as error:
        raise StackError(
            f"the graph is too large for ONNX, or onnxruntime refuses it ({error!s:.300}). Nothing was written. "
            "Save a .stack file, which holds any learner."
        ) from error


def _compare(built: Assembled, runner: Runner, predictor: Predictor, data: Dataset) -> None:
    target = predictor.wiring.target
    answer = "probabilities" if target.n_classes else "prediction"
    for which, table in _trials(predictor, data.features):
        try:
            expected = predictor.predictions(table)
        except StackError:
            if not which:
                raise
            continue  # a Pipeline of the user's takes no such rows
        final, *each = runner.outputs(table, [answer, *(f"/member/{name}" for name in built.members)])
        wanted = target.probabilities(expected[ENSEMBLE]) if target.n_classes else target.answers(expected[ENSEMBLE])
        spread = _spread(target, data.target.values if target.n_classes else target.answers(data.target.values))
        if _share_apart(final, wanted, spread) <= 1 - LEAST_SHARE:
            continue
        spread = _spread(target, data.target.values)
        shares = {
            name: _share_apart(made, expected[name], spread) for name, made in zip(built.members, each, strict=True)
        }
        # Members are in the order of their levels, so the first that differs is the cause.
        name = next((name for name in shares if shares[name] > 1 - LEAST_SHARE), max(shares, key=shares.__getitem__))
        why = f"its graph disagrees with it on {shares[name]:.1%} of the training rows{which}"
        if any(comes_from(part, "sklearn.neighbors") for part in parts(predictor.members[name][0].estimator)):
            why += ", as happens when many neighbours are equally near and each library picks its own"
        raise refusal(name, why)


def _spread(target: Target, values: Array) -> float:
    return 1.0 if target.n_classes else float(values.std()) or 1.0


def _share_apart(made: Array, expected: Array, spread: float) -> float:
    close = np.abs(made.reshape(len(made), -1) - expected.reshape(len(made), -1)) <= TOLERANCE * spread
    return 1 - float(close.all(axis=1).mean())


def _trials(predictor: Predictor, features: Table) -> Iterator[tuple[str, Table]]:
    """Training rows as they are, then with gaps, then with levels that training never saw."""
    generator = np.random.default_rng(0)
    rows = features.take(np.sort(generator.permutation(len(features))[:_CHECKED_ROWS]))
    yield "", rows
    if rows.matrix is not None:
        return

    def changed(column: Column, cell: str | None) -> Column:
        if cell and column.kind != "category":
            return column
        series = column.series().astype(object) if column.levels else column.series()
        series = series.astype(float) if series.dtype.kind in "biu" else series
        return read_column(column.name, series.mask(generator.random(len(series)) < _CHANGED_SHARE, cell))

    for which, cell in ((", given gaps", None), (", given unseen levels", "(unseen)")):
        if cell is None or any(column.kind == "category" for column in rows.columns):
            columns = tuple(changed(column, cell) for column in rows.columns)
            yield which, predictor.schema.read(replace(rows, columns=columns))
