"""`Stack`: a declaration and its latest result."""

import inspect
import os
import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from jupyter_stack.data.dataset import Source
from jupyter_stack.data.problem import Problem, labelled_rows, seen_rows_note
from jupyter_stack.data.text import Array
from jupyter_stack.engine.runtime import Runtime, shared_runtime
from jupyter_stack.engine.work import LastRun, Memory, Work
from jupyter_stack.ensemble.scores import ENSEMBLE, Scores
from jupyter_stack.ensemble.verdict import Verdict
from jupyter_stack.errors import StackError
from jupyter_stack.fitting.audit import audit
from jupyter_stack.fitting.auto import choose, without_auto
from jupyter_stack.fitting.declaration import Declaration, Entry, check_name, declare_entries
from jupyter_stack.fitting.levels import rows_digest
from jupyter_stack.fitting.notes import notes_on
from jupyter_stack.fitting.predictor import Predictor, check_classifies, read_predictions
from jupyter_stack.fitting.result import Result, fold_assignment, models_of
from jupyter_stack.fitting.run import check_without_learners, contributions, problem_of, run
from jupyter_stack.learners.member import Member
from jupyter_stack.options import OPTIONS, Options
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

    def __init__(self, data: Any, y: Any = None, **options: Any) -> None:
        self._start(shared_runtime(), {})._become(Declaration(Source.read(data, y)).with_options(options))

    @classmethod
    def _of(cls, declaration: Declaration, runtime: Runtime, known: Memory, after: Work | None = None) -> Self:
        stack = cls.__new__(cls)
        stack._start(runtime, known)._become(declaration, after)
        return stack

    def _start(self, runtime: Runtime, known: Memory) -> Self:
        self._runtime, self._memory, self._name = runtime, known, "stack"
        return self

    def _become(self, declaration: Declaration, after: Work | None = None) -> Self:
        """Run a declaration. Nothing is assigned until it has succeeded, so a failure changes nothing."""
        result = None
        if declaration.entries:
            result = run(declaration, self._runtime, self._memory | (after.kept if after else {}), after)
            work = result.work
        else:
            work = Work(self._runtime, declaration.options, self._memory)
            check_without_learners(declaration, work)
        self._declaration, self._latest, self._memory = declaration, result, work.kept
        self._predictors: dict[tuple[str, ...], tuple[Predictor, LastRun]] = {}
        self._last_run = work.last_run()
        return self

    @property
    def _result(self) -> Result:
        if self._latest is None:
            raise StackError("this stack has no learners yet. Declare some in a %%stack cell, or with `add`.")
        return self._latest

    @property
    def _problem(self) -> Problem:
        return problem_of(self._declaration, Work(self._runtime, self._declaration.options, {}, self._memory))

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
        return self._become(self._declaration.with_entries(entries))

    def auto(self, time_limit: float | None = None) -> Self:
        """Add a portfolio of ordinary estimators that suits the data, in place of any that `auto` added before.

        Parameters
        ----------
        time_limit : float, optional
            Go down a longer list for this many seconds, the refit included.
        """
        declaration = without_auto(self._declaration)
        work = Work(self._runtime, declaration.options, {}, dict(self._memory))
        return self._become(declaration.with_entries(choose(declaration, work, time_limit)), work)

    def add_predictions(self, name: str, holdout: Any) -> Self:
        """Add a member from holdout predictions made elsewhere, in the rows and order of `level_one`."""
        problem = self._problem
        data = problem.data
        rows = problem.splits[0].holdout if self._declaration.options.blend is not None else np.arange(len(data))
        given = read_predictions(holdout, check_name(name), data.target, data.features.index[rows])
        values = np.full((len(data), *given.shape[1:]), np.nan)
        values[rows] = given
        return self._become(
            self._declaration.with_entries([Entry(name, None, holdout=values, made_for=rows_digest(data))])
        )

    def set(self, **options: Any) -> Self:
        """Change any of `Stack`'s options. None returns one to its default."""
        return self._become(self._declaration.with_options(options))

    def drop(self, *names: str) -> Self:
        """Remove learners. Their fits stay in the cache."""
        flat = [one for name in names for one in ([name] if isinstance(name, str) else name)]
        return self._become(self._declaration.without(flat))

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
        return fold_assignment(self._problem)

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
        return notes_on(self._result)

    @property
    def last_run(self) -> LastRun:
        """How many fits of base learners the last call ran (``fitted``) and reused (``cached``)."""
        return self._last_run

    @property
    def contributions(self) -> Any:
        """What the ensemble loses, in the stack's metric, without each learner. NaN for a level's only one."""
        return contributions(self._result)

    def audit(self, folds: int = 5) -> Any:
        """The leaderboard under nested cross-validation. Reports include it until the stack changes."""
        work = self._result.work.again()
        scores = audit(self._result, folds, work)
        self._latest, self._last_run = replace(self._result, audit=scores), work.last_run()
        return self._result.table_of(scores)

    def fold_models(self, name: str) -> list[Member]:
        """A learner's fitted model for each fold."""
        return self._models(self._result.member(name).fold_fits())

    def refit_model(self, name: str) -> Member:
        """A learner's model fitted on all the training rows."""
        return self._models([self._result.member(name).refit()])[0]

    def _models(self, fits: list[Any]) -> list[Member]:
        # Into a memory of their own: what the user does to these models must not reach the stack's.
        work = Work(self._runtime, self._declaration.options, {})
        models = models_of(fits, work)
        self._last_run = work.last_run()
        return models

    def _predictor(self, *wanted: str) -> Predictor:
        if wanted in self._predictors:
            predictor, self._last_run = self._predictors[wanted]
            return predictor
        work = self._result.work.again()
        predictor = self._result.predictor(wanted, work)
        self._last_run = ran = work.last_run()
        self._predictors[wanted] = predictor, LastRun(0, ran.fitted + ran.cached)
        return predictor

    @property
    def classes_(self) -> Array:
        """The labels, in the order of `predict_proba`'s columns."""
        if (classes := self._problem.data.target.classes) is None:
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
        made = self._predictor(*result.ladder.members).predictions(data.features, predictions)
        return result.table_of(Scores(data, made, result.thresholds))

    def plot(self, kind: str = "leaderboard", **options: Any) -> Any:
        """An Altair chart: ``leaderboard``, ``weights``, ``correlations``, ``folds`` or ``diagnostics``."""
        from jupyter_stack.views.charts import plot

        return plot(self._result, kind, **options)

    def explore(self) -> Any:
        """The dashboard, as a widget. Its controls are what-ifs, which never change the stack."""
        from jupyter_stack.views.dashboard import Dashboard

        return Dashboard(self._result, self._name).widget

    def report(self, path: str | os.PathLike[str]) -> Any:
        """Write a self-contained HTML report, which holds no row of the data, and return its path."""
        from jupyter_stack.views.report import write_report

        return write_report(self._result, self._name, path)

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
        new = type(self).__new__(type(self))
        vars(new).update(vars(self))
        return new

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()  # what it holds is immutable, or is the session's

    def __reduce__(self) -> NoReturn:
        raise StackError("a Stack belongs to its session. Pickle `stack.model`, or call `stack.save('model.stack')`.")

    def __repr__(self) -> str:
        from jupyter_stack.views.output import as_text

        return as_text(self._latest, self._name) if self._latest else "A stack with no learners yet."

    def _repr_html_(self) -> str | None:
        from jupyter_stack.views.output import as_html

        return as_html(self._latest, self._name) if self._latest else None


Stack.__doc__ = f"{inspect.cleandoc(Stack.__doc__ or '')}\n{keyword_help()}"
Stack.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        inspect.Parameter("data", inspect.Parameter.POSITIONAL_OR_KEYWORD),
        inspect.Parameter("y", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None),
        *(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=getattr(Options, name)) for name in OPTIONS),
    ]
)
