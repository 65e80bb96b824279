"""Fitted members into the entries of a ``.stack`` file, and back. Only the user's estimators are pickled."""

import io
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from jupyter_stack.data.schema import Schema
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.engine import shipping
from jupyter_stack.engine.origins import is_users
from jupyter_stack.engine.pins import Pins
from jupyter_stack.ensemble.combiners import Combiner
from jupyter_stack.export import layout
from jupyter_stack.export.boosters import read_booster, write_booster
from jupyter_stack.export.combiners import COMBINER_TYPES, read_combiner, write_combiner
from jupyter_stack.export.fitted import Standalone
from jupyter_stack.export.layout import Json
from jupyter_stack.export.onnx.runner import Runner
from jupyter_stack.export.saved import SavedStack
from jupyter_stack.export.values import read_values, write_values
from jupyter_stack.fitting.predictor import Predictor
from jupyter_stack.learners.frozen import OnColumns
from jupyter_stack.learners.member import Member
from jupyter_stack.learners.training import Calibrator

_BOOSTERS = ("xgboost", "catboost", "lightgbm")
# A saved member is only ever given tables that the stack's schema has read.
_NO_SCHEMA = Schema((), "frame", 0)


@dataclass
class Writer:
    """Collects the files that descriptions refer to, and what it takes to load them."""

    modules: shipping.Modules  # whose code goes in
    files: dict[str, bytes] = field(default_factory=dict)
    packages: set[str] = field(default_factory=set)
    has_code: bool = False
    current: str = ""  # the learner being written

    def file(self, suffix: str, content: bytes) -> str:
        name = f"models/{len(self.files)}.{suffix}"
        self.files[name] = content
        return name

    def array(self, values: Any) -> str | None:
        if values is None:
            return None
        np.save(buffer := io.BytesIO(), np.asarray(values), allow_pickle=False)
        return self.file("npy", buffer.getvalue())

    def predictor(self, predictor: Predictor) -> Json:
        members = {}
        for self.current, models in predictor.members.items():
            members[self.current] = [self.member(model) for model in models]
        return {
            "schema": layout.write_schema(predictor.schema),
            "target": layout.write_target(predictor.wiring.target),
            "wiring": layout.write_wiring(predictor.wiring),
            "thresholds": {name: float(predictor.thresholds[name]) for name in members},
            "members": members,
        } | ({"files": predictor.pins.checksums} if predictor.pins else {})

    def member(self, member: Member) -> Json:
        return {
            "preparation": layout.write_preparation(member.preparation),
            "model": self.known(member.estimator, alone=True) or self.pickled(member.estimator),
            "classes": None if member.seen is None else member.seen.tolist(),
            "calibrator": member.calibrator and self.calibrator(member.calibrator),
        }

    def known(self, model: Any, alone: bool) -> Json | None:
        """The description of a model that needs no pickle."""
        if isinstance(model, Combiner):
            return write_combiner(model, self)
        if isinstance(model, OnColumns):
            return {"type": "columns", "names": write_values(model.names), "model": self.pickled(model.estimator)}
        if isinstance(model, Standalone) and model.__sklearn_is_fitted__():
            if isinstance(inner := model._predictor, Runner):
                self.packages.add("onnxruntime")
                return {"type": "onnx", "file": self.file("onnx", inner.content)}
            assert isinstance(inner, Predictor)
            outer, stack = self.current, self.predictor(inner)
            self.current = outer
            return {"type": "stack", "stack": stack}
        if booster := write_booster(model, alone):
            about, suffix, content = booster
            self.packages.add(about["type"])
            return about | {"file": self.file(suffix, content)}
        return None

    def pickled(self, model: Any) -> Json:
        """Boosters and stacks inside it are set aside, and the pickle refers to them by position."""
        aside: list[Json] = []
        places: dict[int, tuple[int, Any]] = {}

        def set_aside(value: Any) -> int | None:
            if isinstance(value, CodeType):
                self.has_code = True
            elif isinstance(value, type | FunctionType | ModuleType):
                self.note_package(value.__name__ if isinstance(value, ModuleType) else value.__module__ or "")
            elif id(value) not in places and (about := self.known(value, alone=False)):
                places[id(value)] = len(aside), value
                aside.append(about)
            return places[id(value)][0] if id(value) in places else None

        content = shipping.dumps(model, self.modules, set_aside)
        return {"type": "pickle", "file": self.file("pkl", content), "parts": aside}

    def note_package(self, module: str) -> None:
        if not is_users(sys.modules.get(module)):
            self.packages.add(module.partition(".")[0])

    def scaler(self, scaler: Any) -> Json:
        return {"mean": self.array(scaler.mean_ if scaler.with_mean else None), "scale": self.array(scaler.scale_)}

    def calibrator(self, calibrator: Calibrator) -> Json:
        scaler, logistic = (step for _, step in calibrator.model.steps)
        return {
            "labels": write_values(calibrator.labels),
            "scaler": self.scaler(scaler),
            "coefficients": self.array(logistic.coef_),
            "intercept": logistic.intercept_.tolist(),
        }


@dataclass(frozen=True)
class Reader:
    content: Callable[[str], bytes]  # of an entry

    def array(self, name: str | None) -> Array | None:
        return None if name is None else np.asarray(np.load(io.BytesIO(self.content(name)), allow_pickle=False))

    def predictor(self, written: Json) -> Predictor:
        target = layout.read_target(written["target"])
        members = {name: tuple(self.member(one, target) for one in some) for name, some in written["members"].items()}
        wiring = layout.read_wiring(written["wiring"], target)
        pins = Pins(written["files"]) if "files" in written else None
        return Predictor(layout.read_schema(written["schema"]), wiring, members, written["thresholds"], pins)

    def member(self, written: Json, target: Target) -> Member:
        return Member(
            estimator=self.model(written["model"]),
            preparation=layout.read_preparation(written["preparation"]),
            schema=_NO_SCHEMA,
            target=target,
            seen=None if written["classes"] is None else np.array(written["classes"]),
            calibrator=written["calibrator"] and self.calibrator(written["calibrator"]),
        )

    def model(self, about: Json) -> Any:
        match about["type"]:
            case "pickle":
                aside = [self.model(part) for part in about["parts"]]
                return shipping.loads(self.content(about["file"]), aside.__getitem__)
            case kind if kind in COMBINER_TYPES:
                return read_combiner(about, self)
            case "columns":
                return OnColumns(self.model(about["model"]), read_values(about["names"]))
            case "stack":
                inner = self.predictor(about["stack"])
                return SavedStack.of(inner, inner.wiring.target, {})
            case "onnx":
                runner = Runner(self.content(about["file"]))
                return SavedStack.of(runner, runner.target, runner.manifest)
        if about["type"] not in _BOOSTERS:
            raise ValueError(f"it has a model of the unknown type {about['type']!r}")
        return read_booster(about, self.content(about["file"]))

    def scaler(self, about: Json) -> Any:
        scaler = StandardScaler(with_mean=about["mean"] is not None)
        scaler.mean_, scaler.scale_ = self.array(about["mean"]), self.array(about["scale"])
        return scaler

    def calibrator(self, about: Json) -> Calibrator:
        logistic = LogisticRegression()
        logistic.coef_, logistic.intercept_ = self.array(about["coefficients"]), np.array(about["intercept"])
        logistic.classes_ = np.arange(max(len(about["intercept"]), 2))
        return Calibrator(np.array(read_values(about["labels"])), make_pipeline(self.scaler(about["scaler"]), logistic))
