"""What `load` returns, for either format."""

from collections.abc import Mapping
from typing import Any, NoReturn

from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags

from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.errors import StackError, counted
from jupyter_stack.export.fitted import Predicts, Standalone


class SavedStack(Standalone):
    """A stack that was loaded from a file. It predicts, and joins a blend inside a ``FrozenEstimator``.

    Attributes
    ----------
    manifest : dict
        The file's format version, columns, labels, library versions and scores.
    classes_ : array
        For classification, the labels in the order of `predict_proba`'s columns.
    """

    manifest: Mapping[str, Any]

    @classmethod
    def of(cls, predictor: Predicts, target: Target, manifest: Mapping[str, Any]) -> "SavedStack":
        saved = cls()
        saved.manifest = manifest
        saved._adopt(predictor, target)
        return saved

    def predict(self, X: Any, predictions: Mapping[str, Any] | None = None) -> Array:
        """Labels or numbers for new rows, whose columns are matched by name.

        Parameters
        ----------
        predictions : dict, optional
            For these rows, from the members that were added as predictions.
        """
        return self._predictor.predict(X, supplied=predictions)

    def predict_proba(self, X: Any, predictions: Mapping[str, Any] | None = None) -> Array:
        """The probability of each of `classes_`. The arguments are `predict`'s."""
        return self._predictor.predict_proba(X, supplied=predictions)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R² for regression, as any scikit-learn estimator gives."""
        metric = accuracy_score if hasattr(self, "classes_") else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def fit(self, X: Any, y: Any) -> NoReturn:
        """Raise: a file holds what predicting needs, and no more."""
        raise StackError(
            "a loaded stack can't be fitted again. To blend it as it is, wrap it in FrozenEstimator; "
            "to refit, clone the `model` of the stack that it came from."
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self, "classes_"):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif self.__sklearn_is_fitted__():
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def __repr__(self) -> str:
        if not (manifest := vars(self).get("manifest")):
            return "SavedStack()"
        learners = counted(len(manifest["members"]), "learner")
        return f"<SavedStack: {manifest['task']} of {manifest['target']!r} by {learners}>"
