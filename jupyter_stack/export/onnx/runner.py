"""Running a saved graph on rows as the user has them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jupyter_stack.data.table import Table
from jupyter_stack.data.text import Array
from jupyter_stack.engine.threads import on_threads
from jupyter_stack.errors import StackError, counted
from jupyter_stack.export.layout import read_schema, read_target
from jupyter_stack.export.manifest import check_format, damaged, foreign
from jupyter_stack.export.saved import SavedStack
from jupyter_stack.fitting.predictor import check_classifies

# The keys of the model's metadata: the manifest, and what reading a frame takes.
MANIFEST, LAYOUT = "jupyter_stack.manifest", "jupyter_stack.layout"
_FEW_ROWS = 16
_NUMBERS = (float, int, bool)


def start_session(content: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised, so they needn't be printed too
    options.intra_op_num_threads = 1  # one row is quickest on one thread, and many are run in chunks on several
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def read_graph(path: Path) -> SavedStack:
    content = path.read_bytes()
    try:
        session = start_session(content)
    except Exception as error:
        if "Unsupported model IR version" in str(error) or "opset" in str(error).lower().replace("missing opset", ""):
            raise StackError(f"{path.name} is newer than this onnxruntime reads. Upgrade onnxruntime.") from error
        raise damaged(path, error) from error
    metadata = session.get_modelmeta().custom_metadata_map
    if MANIFEST not in metadata:
        raise foreign(path)
    try:
        check_format(json.loads(metadata[MANIFEST]), path)
        runner = Runner(content, session)
    except (KeyError, ValueError) as error:
        raise damaged(path, error) from error
    return SavedStack.of(runner, runner.target, runner.manifest)


class Runner:
    """A graph, with the schema that reads its rows."""

    def __init__(self, content: bytes, session: Any = None) -> None:
        self.content, self._session = content, session or start_session(content)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.manifest, layout = json.loads(metadata[MANIFEST]), json.loads(metadata[LAYOUT])
        self.schema, self.target = read_schema(layout["schema"]), read_target(layout["target"])
        self._inputs: list[str] = layout["inputs"]
        self._chunk_rows: int = layout["chunk_rows"]
        self._output = "probabilities" if self.target.n_classes else "prediction"
        fields = self.schema.fields
        self._names = [item.name for item in fields]
        self._is_text = [item.kind == "category" for item in fields]
        self._whole = self._inputs == ["X"] and self.schema.form in ("array", "sparse")
        self._plain = self.schema.form == "frame" and all(item.kind in ("number", "category") for item in fields)
        self._places: tuple[Any, Array] | None = None  # the last frame's columns, and where ours are in them

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self.content,)

    def predict(self, X: Any, *, supplied: Mapping[str, Any] | None = None) -> Array:
        output = self._answer(X)
        if not self.target.n_classes:
            return output
        return self.target.answers(self.target.reduced(output), self.manifest["threshold"] or 0.5)

    def predict_proba(self, X: Any, *, supplied: Mapping[str, Any] | None = None) -> Array:
        check_classifies(self.target, "probabilities")
        return self._answer(X)

    def _answer(self, X: Any) -> Array:
        if (feeds := self._quick_feeds(X)) is not None:
            [output] = self._session.run([self._output], feeds)
        else:
            [output] = self.outputs(self.schema.read(X), [self._output])
        if (failed := np.isnan(output)).any():
            rows = int(failed.reshape(len(output), -1).any(axis=1).sum())
            raise StackError(
                f"the graph has no answer for {counted(rows, 'row')}: they have a gap or an unseen level that a "
                "learner's own Pipeline doesn't take."
            )
        return np.asarray(output)

    def outputs(self, table: Table, names: list[str]) -> list[Array]:
        """For a table that the schema has read."""
        if not len(table):
            return [np.empty((0, self.target.n_classes) if self.target.n_classes else 0) for _ in names]
        slices = [slice(first, first + self._chunk_rows) for first in range(0, len(table), self._chunk_rows)]
        chunks = on_threads(lambda rows: self._session.run(names, self._feeds(table.take(rows))), slices)
        return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]

    def _feeds(self, table: Table) -> dict[str, Array]:
        if table.matrix is not None:
            return {"X": table.matrix.toarray().astype(float)}
        columns = [
            np.array([*column.levels.keys, ""], dtype=object)[column.values]
            if is_text and column.levels
            else np.asarray(column.numbers(), dtype=float)
            for column, is_text in zip(table.columns, self._is_text, strict=True)
        ]
        if self._whole:
            whole = np.zeros((len(table), self.schema.width))
            whole[:, np.array(self._names)] = np.column_stack(columns)
            return {"X": whole}
        return {name: values[:, None] for name, values in zip(self._inputs, columns, strict=True)}

    def _quick_feeds(self, X: Any) -> dict[str, Array] | None:
        """For a few rows that need no interpreting. The schema takes longer over them than the graph does."""
        if self._whole and type(X) is np.ndarray:
            fits = X.dtype.kind == "f" and X.shape[1:] == (self.schema.width,) and 0 < len(X) <= _FEW_ROWS
            return {"X": X.astype(float)} if fits and not np.isinf(X).any() else None
        if not self._plain or (cells := self._cells(X)) is None:
            return None
        feeds = {}
        for name, is_text, column in zip(self._inputs, self._is_text, cells, strict=True):
            if not is_text:
                if not all(type(cell) in _NUMBERS and abs(cell) != np.inf for cell in column):
                    return None
                feeds[name] = np.array(column, dtype=float)[:, None]
            elif all(type(cell) is str or cell is None or (type(cell) is float and cell != cell) for cell in column):
                feeds[name] = np.array([[cell.strip() if type(cell) is str else ""] for cell in column], dtype=object)
            else:
                return None
        return feeds

    def _cells(self, X: Any) -> list[list[Any]] | None:
        """Each training column's cells, if `X` is one row as a dict, or a short frame, with those very names."""
        if type(X) is dict:
            return [[X[name]] for name in self._names] if all(name in X for name in self._names) else None
        if type(X) is not pd.DataFrame or not 0 < len(X) <= _FEW_ROWS:
            return None
        if (places := self._places) is None or not places[0].equals(X.columns):
            if not X.columns.is_unique or ((found := X.columns.get_indexer(self._names)) < 0).any():
                return None
            self._places = places = X.columns, found
        return list(X.to_numpy(dtype=object).T[places[1]].tolist())
