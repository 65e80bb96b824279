"""`StackedClassifier` and `StackedRegressor`: a stack as a scikit-learn estimator."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Self

import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from jupyter_stack.data.text import Array
from jupyter_stack.engine import shipping
from jupyter_stack.engine.fingerprint import fingerprint
from jupyter_stack.engine.runtime import Runtime
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.export.fitted import Standalone
from jupyter_stack.export.outside import pinned
from jupyter_stack.export.parameters import declaration_of, parameters_of, users_code
from jupyter_stack.export.trimming import blanked
from jupyter_stack.export.validation import as_value_errors, checked_rows, checked_training
from jupyter_stack.fitting.notes import notes_on
from jupyter_stack.fitting.predictor import Predictor
from jupyter_stack.fitting.result import Result
from jupyter_stack.fitting.run import run
from jupyter_stack.learners.copying import rebuilt


class _Stacked(Standalone):
    """
    It is fitted as a `Stack` is, but uses no cache. Parameters that aren't listed here are `Stack`'s options.

    Parameters
    ----------
    estimators : list of (name, estimator)
        The learners. A learner's own parameters are set as ``name__parameter``.
    levels : dict, optional
        The level of each learner that is not on level 1.
    use : dict, optional
        For a learner's name, the only columns that it sees.
    meta : str, estimator or dict
        The metalearner.
    weight_column, group_column : optional
        Columns of `X` to read weights and groups from, when `fit` isn't given them.
    target_transform : {"log", "log1p"}, optional
        `Stack`'s ``transform``.
    jobs : int or None, default 1
        Cores to fit on. With 1, everything is fitted in this process. None or -1 is all of them.

    Attributes
    ----------
    named_estimators_ : Bunch
        For each learner that the prediction uses, its fitted models: the refit, or one for each fold.
    weights_ : Series
        The metalearner's weight for each top-level learner.
    notes_ : list of str
        What a report would say might mislead, such as learners' warnings.
    """

    _task: str

    def __init__(
        self,
        estimators: Any,
        *,
        levels: Mapping[str, int] | None = None,
        use: Mapping[str, Any] | None = None,
        meta: Any = "auto",
        meta_folds: int | None = None,
        passthrough: Any = None,
        folds: Any = None,
        assign: str | None = None,
        fold_column: Any = None,
        time: Any = None,
        gap: int = 0,
        blend: Any = None,
        predict_with: str | None = None,
        features: Any = None,
        drop: Any = None,
        weight_column: Any = None,
        group_column: Any = None,
        positive: Any = None,
        threshold: float | str | None = None,
        target_transform: str | None = None,
        metric: Any = None,
        seed: int = 0,
        jobs: int | None = 1,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def _learners(self) -> dict[str, Any]:
        """None, if `estimators` is malformed: only `fit` may complain of that."""
        try:
            return {name: one for name, one in self.estimators if isinstance(name, str)}
        except (TypeError, ValueError):
            return {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters and, if `deep`, each learner by its name with its own as ``name__parameter``."""
        params: dict[str, Any] = super().get_params(deep)
        for name, learner in self._learners().items() if deep else ():
            params.setdefault(name, learner)
            if hasattr(learner, "get_params") and not isinstance(learner, type):
                params |= {f"{name}__{key}": value for key, value in learner.get_params(deep=True).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, replace a learner by its name, or set a learner's as ``name__parameter``."""
        own = self.get_params(deep=False)
        self.estimators: Any = params.pop("estimators", self.estimators)
        if swapped := {name: params.pop(name) for name in self._learners() if name in params and name not in own}:
            self.estimators = [(name, swapped.get(name, learner)) for name, learner in self.estimators]
        for name, learner in self._learners().items():
            if keys := [key for key in params if key.startswith(f"{name}__")]:
                learner.set_params(**{key.removeprefix(f"{name}__"): params.pop(key) for key in keys})
        super().set_params(**params)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Cross-validate the learners, fit the metalearner, and refit the learners that it uses.

        Parameters
        ----------
        X
            Anything that a `Stack` takes: text, dates and gaps are prepared for each learner.
        y
            The target.
        sample_weight : array, optional
            Row weights, for every fit.
        groups : array, optional
            No group is on both sides of a split.
        """
        runtime = Runtime(cached=False)
        try:
            with as_value_errors():
                X, y = checked_training(self, X, y, self._task)
                declaration = declaration_of(self.get_params(deep=False), self._task, X, y, sample_weight, groups)
                result = run(declaration, runtime)
                return self._take(result, result.predictor([ENSEMBLE], result.work))
        finally:
            runtime.workers.close()

    def _take(self, result: Result, predictor: Predictor) -> Self:
        features = result.problem.data.features
        predictor = blanked(predictor, features)
        if users_code(result, predictor.members).has_user_code:
            predictor = pinned(predictor, features)
        self._adopt(predictor, predictor.wiring.target)
        self.named_estimators_ = Bunch(**{name: one for name, one in predictor.members.items() if name != ENSEMBLE})
        self.weights_: pd.Series = result.weights()
        self.notes_ = notes_on(result)
        return self

    def predict(self, X: Any, predictions: Mapping[str, Any] | None = None) -> Array:
        """Labels or numbers for new rows. `predictions` are those of members that were added as predictions."""
        check_is_fitted(self)
        with as_value_errors():
            return self._predictor.predict(checked_rows(self, X, self._predictor.schema), supplied=predictions)

    def _users_modules(self) -> shipping.Modules:
        return fingerprint(self.get_params(deep=False)).modules

    def __copy__(self) -> Self:
        new = type(self).__new__(type(self))
        new.__dict__.update(vars(self))
        return new

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        new = memo[id(self)] = type(self).__new__(type(self))
        new.__dict__.update(copy.deepcopy(vars(self), memo))
        return new


class StackedClassifier(ClassifierMixin, _Stacked):  # type: ignore[misc]
    __doc__ = f"A stack of classifiers as a scikit-learn estimator.\n\n{inspect.getdoc(_Stacked)}"
    _task = "classification"

    def predict_proba(self, X: Any, predictions: Mapping[str, Any] | None = None) -> Array:
        """The probability of each of `classes_`."""
        check_is_fitted(self)
        with as_value_errors():
            return self._predictor.predict_proba(checked_rows(self, X, self._predictor.schema), supplied=predictions)


class StackedRegressor(RegressorMixin, _Stacked):  # type: ignore[misc]
    __doc__ = f"A stack of regressors as a scikit-learn estimator.\n\n{inspect.getdoc(_Stacked)}"
    _task = "regression"


def fitted_from(result: Result, get_predictor: Callable[[], Predictor]) -> StackedClassifier | StackedRegressor:
    """A result as a fitted estimator that shares nothing mutable with it."""
    kind = StackedClassifier if result.problem.data.target.n_classes else StackedRegressor
    params, predictor = parameters_of(result), get_predictor()
    modules = users_code(result, result.ladder.members).modules
    try:
        params, predictor = shipping.loads(shipping.dumps((params, predictor), modules))
    except Exception:  # a learner holds something like a lock, and the stack works with it all the same
        params = rebuilt(params)
    return kind(**params)._take(result, predictor)
