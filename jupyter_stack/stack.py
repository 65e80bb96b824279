"""`Stack`: the Python interface."""

import inspect
import os
import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from jupyter_stack.data.dataset import Source
from jupyter_stack.data.problem import labelled_rows, seen_rows_note
from jupyter_stack.data.text import Array
from jupyter_stack.engine.runtime import shared_runtime
from jupyter_stack.engine.work import LastRun, Work
from jupyter_stack.ensemble.scores import ENSEMBLE, Scores
from jupyter_stack.ensemble.verdict import Verdict
from jupyter_stack.errors import StackError
from jupyter_stack.fitting.audit import checked_folds
from jupyter_stack.fitting.changes import Change, new_warnings
from jupyter_stack.fitting.contributions import contributions
from jupyter_stack.fitting.declaration import Declaration, Entry, check_name, copied_options, declare_entries
from jupyter_stack.fitting.levels import rows_digest
from jupyter_stack.fitting.notes import notes_on
from jupyter_stack.fitting.predictor import Predictor, check_classifies, read_predictions
from jupyter_stack.fitting.result import Result, fold_assignment, models_of
from jupyter_stack.fitting.state import State
from jupyter_stack.learners.member import Member
from jupyter_stack.live import Live, refresh_all
from jupyter_stack.options import OPTIONS, Options
from jupyter_stack.sessions import session
from jupyter_stack.views.help import keyword_help

_HABITS = {
    "fit": "It is fitted as learners are added; `stack.model` is a scikit-learn estimator.",
    "score": "`stack.evaluate(X, y)` scores new rows, and `stack.leaderboard` has the holdout scores.",
    "feature_importances_": "`stack.weights` are the learners'; `stack.refit_model(name)` has one learner's own.",
}


class Stack:
    """A stacked ensemble that is fitted as it is declared, and never fits the same thing twice.

    Parameters
    ----------
    data
        A pandas or Polars frame, a NumPy array, a sparse matrix or a Series of text. It is copied.
    y
        The labels, unless `target` names a column of `data`.
    """

    _state: State

    def __init__(self, data: Any, y: Any = None, **options: Any) -> None:
        start = Change(start=Declaration(Source.read(data, y)), options=copied_options(options))
        self._take(State(shared_runtime()).after(start))

    @classmethod
    def _of(cls, state: State) -> Self:
        return cls.__new__(cls)._take(state)

    def _become(self, change: Change) -> Self:
        """Nothing is assigned until the change has succeeded, so a failure changes nothing."""
        return self._take(self._state.after(change))

    def _take(self, state: State) -> Self:
        self._state = state if session().follows(self) else state.merged()
        session().stacks.add(self)
        refresh_all()
        return self

    @property
    def _result(self) -> Result:
        return self._state.result

    @property
    def _declaration(self) -> Declaration:
        return self._state.current().declaration

    @property
    def _name(self) -> str:
        return session().name_of(self)

    def add(
        self,
        learners: Mapping[str, Any] | None = None,
        /,
        *,
        level: int = 1,
        use: Iterable[Hashable] | None = None,
        **named: Any,
    ) -> Self:
        """Fit more learners, or replace those of the same names.

        Parameters
        ----------
        learners, **named
            Estimators by name. A dict or a list of estimators is a family.
        level : int
            Level N trains on level N-1's holdout predictions.
        use : list, optional
            The only columns that these learners see.
        """
        if not isinstance(learners, Mapping | None):
            raise StackError("learners need names: `add(forest=...)`, or `add({'forest': ...})`.")
        entries = declare_entries({**(learners or {}), **named}, level, use)
        return self._become(Change(entries=tuple(entries)))

    def auto(self, time_limit: float | None = None) -> Self:
        """Add a portfolio of ordinary estimators that suits the data, in place of any that `auto` added before.

        Parameters
        ----------
        time_limit : float, optional
            Go down a longer list for this many seconds, the refit included.
        """
        return self._become(Change(auto=True, time_limit=time_limit))

    def add_predictions(self, name: str, holdout: Any) -> Self:
        """Add a member from holdout predictions made elsewhere, in the rows and order of `level_one`."""
        problem = self._state.problem
        data = problem.data
        rows = problem.splits[0].holdout if self._declaration.options.blend is not None else np.arange(len(data))
        given = read_predictions(holdout, check_name(name), data.target, data.features.index[rows])
        values = np.full((len(data), *given.shape[1:]), np.nan)
        values[rows] = given
        return self._become(Change(entries=(Entry(name, None, holdout=values, made_for=rows_digest(data)),)))

    def set(self, **options: Any) -> Self:
        """Change any of `Stack`'s options. None returns one to its default."""
        return self._become(Change(options=copied_options(options)))

    def drop(self, *names: str) -> Self:
        """Remove learners. Their fits stay in the cache."""
        flat = [one for name in names for one in ([name] if isinstance(name, str) else name)]
        return self._become(Change(dropped=tuple(flat)))

    @property
    def leaderboard(self) -> Any:
        """Each learner's and the ensemble's holdout scores, test scores and fit time, best first."""
        return self._result.leaderboard()

    @property
    def weights(self) -> Any:
        """The metalearner's weight for each top-level learner. The Series' name says what kind they are."""
        return self._result.weights()

    @property
    def correlations(self) -> Any:
        """Between learners' holdout predictions."""
        return self._result.correlations()

    @property
    def residual_correlations(self) -> Any:
        """Between learners' holdout errors."""
        return self._result.correlations(residual=True)

    @property
    def level_one(self) -> Any:
        """Every learner's holdout predictions, on the training index; NaN where no fold holds a row out."""
        return self._result.level_one()

    def holdout_predictions(self, name: str, fold: int | None = None) -> Any:
        """A learner's or ``"ensemble"``'s holdout predictions: pooled, or for one fold, counted from 0."""
        return self._result.holdout_predictions(name, fold)

    @property
    def fold_assignment(self) -> Any:
        """The first fold that holds each row out; NaN if none does."""
        return fold_assignment(self._state.problem)

    @property
    def fold_scores(self) -> Any:
        """The stack's metric, with a row for each fold and a column for each learner."""
        return self._result.fold_scores.copy()

    @property
    def verdict(self) -> Verdict:
        """Whether the ensemble beats its best base learner."""
        return self._result.verdict

    @property
    def notes(self) -> list[str]:
        """What the report says might mislead."""
        return notes_on(self._state.reported())

    @property
    def last_run(self) -> LastRun:
        """How many fits of base learners the last call ran (``fitted``) and reused (``cached``)."""
        return self._state.last_run

    @property
    def contributions(self) -> Any:
        """What the ensemble loses, in the stack's metric, without each learner. NaN for a level's only one."""
        return contributions(self._result)

    def audit(self, folds: int = 5) -> Any:
        """The leaderboard under nested cross-validation. Reports include it until the stack changes."""
        result = self._become(Change(audit=checked_folds(folds)))._state.reported()
        assert result.audit is not None
        return result.table_of(result.audit)

    def fold_models(self, name: str) -> list[Member]:
        """A learner's fitted model for each fold."""
        return self._models(self._result.member(name).fold_fits())

    def refit_model(self, name: str) -> Member:
        """A learner's model fitted on all the training rows."""
        return self._models([self._result.member(name).refit()])[0]

    def _models(self, fits: list[Any]) -> list[Member]:
        # Into a memory of their own: what the user does to these models must not reach the stack's.
        work = Work(self._state.runtime, self._declaration.options, {})
        models = models_of(fits, work)
        self._state.last_run = work.last_run()
        return models

    def _predictor(self, *wanted: str) -> Predictor:
        self._warn_if_unlike_notebook()
        return self._state.predictor(wanted)

    def _warn_if_unlike_notebook(self) -> None:
        for message in new_warnings(self._state.changes):
            warnings.warn(message, stacklevel=4)

    @property
    def classes_(self) -> Array:
        """The labels, in the order of `predict_proba`'s columns."""
        if (classes := self._state.problem.data.target.classes) is None:
            raise AttributeError("a stack for regression has no classes_")
        return classes.copy()

    def predict(self, X: Any, learner: str = ENSEMBLE, predictions: Mapping[str, Any] | None = None) -> Array:
        """Labels or numbers for new rows, whose columns are matched by name.

        Parameters
        ----------
        learner : str
            Ask one member, rather than the ensemble.
        predictions : dict, optional
            For these rows, from the members that `add_predictions` added.
        """
        table = self._result.problem.schema.read(X)  # a mistake in the rows shouldn't wait for the refit
        return self._predictor(learner or ENSEMBLE).predict(table, learner or ENSEMBLE, predictions)

    def predict_proba(self, X: Any, learner: str = ENSEMBLE, predictions: Mapping[str, Any] | None = None) -> Array:
        """The probability of each of `classes_`. The arguments are `predict`'s."""
        check_classifies(self._result.problem.data.target, "probabilities")
        table = self._result.problem.schema.read(X)
        return self._predictor(learner or ENSEMBLE).predict_proba(table, learner or ENSEMBLE, predictions)

    def transform(self, X: Any, predictions: Mapping[str, Any] | None = None) -> Any:
        """The level-one frame for new rows."""
        table = self._result.problem.schema.read(X)
        return self._result.frame(
            self._predictor(*self._declaration.names).predictions(table, predictions), table.index
        )

    def evaluate(self, X: Any, y: Any = None, predictions: Mapping[str, Any] | None = None) -> Any:
        """The leaderboard on any labelled rows. Without `y`, the target is a column of `X`."""
        result, what = self._result, "the new rows"
        source, target = Source.read(X, y, what), result.problem.data.target
        said: list[str] = []
        data = labelled_rows(source, result.problem.schema, target, self._declaration.options, what, said)
        if data is None:
            raise StackError(f"{what} have no labels to score. Give `y`, or a column {target.name!r}.")
        for note in said + seen_rows_note(result.problem.data, data, "rows"):
            warnings.warn(note, stacklevel=2)
        predictor = self._predictor(*result.ladder.members)
        return result.table_of(Scores(data, predictor.predictions(data.features, predictions), predictor.thresholds))

    def plot(self, kind: str = "leaderboard", **options: Any) -> Any:
        """An Altair chart: ``leaderboard``, ``weights``, ``correlations``, ``folds`` or ``diagnostics``."""
        from jupyter_stack.views.charts import plot

        return plot(self._state.reported(), kind, **options)

    def explore(self) -> Any:
        """The dashboard, as a widget. Its controls are what-ifs, which never change the stack."""
        return Live(self._state.reported(), self._name, session().running, self).dashboard.widget

    def report(self, path: str | os.PathLike[str]) -> Any:
        """Write a self-contained HTML report, which holds no row of the data, and return its path."""
        from jupyter_stack.views.report import write_report

        self._warn_if_unlike_notebook()
        return write_report(self._state.reported(), self._name or "stack", path)

    @property
    def model(self) -> Any:
        """A fitted `StackedClassifier` or `StackedRegressor`, with no tie to the session or the cache."""
        from jupyter_stack.export.estimators import fitted_from

        return fitted_from(self._result, lambda: self._predictor(ENSEMBLE))

    def save(self, path: str | os.PathLike[str]) -> Any:
        """Write a ``.stack`` or ``.onnx`` file for `load`, and return its path."""
        from jupyter_stack.export.files import save

        return save(self._result, lambda: self._predictor(ENSEMBLE), path)

    if not TYPE_CHECKING:  # or a type checker would accept any name

        def __getattr__(self, name: str) -> Any:
            if name in _HABITS:
                raise AttributeError(f"a Stack has no `{name}`. {_HABITS[name]}", name=name)
            return object.__getattribute__(self, name)

    def __copy__(self) -> Self:
        """A branch: changing either leaves the other as it is."""
        return self._of(replace(self._state))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()  # what it holds is immutable, or is the session's

    def __reduce__(self) -> NoReturn:
        raise StackError("a Stack belongs to its session. Pickle `stack.model`, or call `stack.save('model.stack')`.")

    def __repr__(self) -> str:
        from jupyter_stack.views.output import NO_LEARNERS, as_text

        return as_text(self._state.reported(), self._name) if self._declaration.entries else NO_LEARNERS

    def _repr_html_(self) -> str | None:
        from jupyter_stack.views.output import as_html

        return as_html(self._state.reported(), self._name) if self._declaration.entries else None


Stack.__doc__ = f"{inspect.cleandoc(Stack.__doc__ or '')}\n{keyword_help()}"
Stack.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        inspect.Parameter("data", inspect.Parameter.POSITIONAL_OR_KEYWORD),
        inspect.Parameter("y", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None),
        *(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=getattr(Options, name)) for name in OPTIONS),
    ]
)
