"""Small data and quick learners that many tests share."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

TASKS = {"regression": 0, "binary": 2, "multiclass": 3}


def frame(classes=2, rows=200, seed=0):
    """Columns a to e, and the target y."""
    if classes:
        X, y = make_classification(rows, 5, n_informative=3, n_redundant=1, n_classes=classes, random_state=seed)
    else:
        X, y = make_regression(rows, 5, noise=20, random_state=seed)
    return pd.DataFrame(X, columns=list("abcde")).assign(y=y)


def linear(classes=2):
    return make_pipeline(StandardScaler(), LogisticRegression() if classes else Ridge())


def tree(classes=2, depth=3):
    return (DecisionTreeClassifier if classes else DecisionTreeRegressor)(max_depth=depth, random_state=0)


def forest(classes=2):
    return (RandomForestClassifier if classes else RandomForestRegressor)(10, random_state=0)


def pair(classes=2):
    return {"linear": linear(classes), "tree": tree(classes)}


def trio(classes=2):
    return pair(classes) | {"third": GaussianNB() if classes else tree(0, depth=6)}


def modulo(rows, folds=5):
    return [(np.flatnonzero(np.arange(rows) % folds != k), np.arange(k, rows, folds)) for k in range(folds)]
