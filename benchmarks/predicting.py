"""Predicting from saved files, beside scikit-learn's StackingClassifier with the same members.

Run with `python benchmarks/predicting.py`, on a machine that is otherwise idle.
"""

import os
import statistics
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from common import report
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from jupyter_stack import Stack, load

TRAINING_ROWS, MANY_ROWS = 3_000, 100_000


def seconds(models, rows, repeats):
    """Each model's median. They take turns, so that a busy moment slows them all."""
    times = {name: [] for name in models}
    for _ in range(repeats):
        for name, model in models.items():
            for _ in range(5 if len(rows) == 1 else 1):
                started = time.perf_counter()
                model.predict_proba(rows)
                times[name].append(time.perf_counter() - started)
    return {name: statistics.median(some) for name, some in times.items()}


def added_megabytes(model, rows):
    """The most that the process grows while it predicts."""
    process = psutil.Process()
    before = peak = process.memory_info().rss
    worker = threading.Thread(target=model.predict_proba, args=(rows,))
    worker.start()
    while worker.is_alive():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    return (peak - before) / 1e6


def main():
    X, y = make_classification(TRAINING_ROWS + MANY_ROWS, 20, n_informative=10, random_state=0)
    X = pd.DataFrame(X).add_prefix("x")
    train, labels, many = X[:TRAINING_ROWS], y[:TRAINING_ROWS], X[TRAINING_ROWS:]
    members = {
        "linear": make_pipeline(StandardScaler(), LogisticRegression()),
        "forest": RandomForestClassifier(100, random_state=0),
        "xgb": XGBClassifier(max_depth=4),
    }
    models = {"theirs": StackingClassifier(list(members.items()), cv=2).fit(train, labels)}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["JUPYTER_STACK_CACHE"] = folder
        # This metalearner is StackingClassifier's own, and leaves no member out.
        stack = Stack(train, labels, folds=2, meta=LogisticRegression(), jobs=1).add(members)
        models |= {suffix: load(stack.save(Path(folder, "model" + suffix))) for suffix in (".stack", ".onnx")}
        for suffix in (".stack", ".onnx"):
            assert np.abs(models[suffix].predict_proba(many[:500]) - stack.predict_proba(many[:500])).max() < 1e-4

    more = pd.concat([many] * 4)
    size = more.memory_usage().sum() / 1e6
    for suffix in (".stack", ".onnx"):
        grown = added_megabytes(models[suffix], more)
        # The rows are copied once as they are read. All else is held for one chunk at a time.
        report(f"{len(more):,} rows, {suffix}: memory over the input's", grown / size, most=2, detail=f"{grown:.0f} MB")

    for rows, repeats, targets in ((many[:1], 12, (2, 20)), (many, 3, (1, 1))):
        took = seconds(models, rows, repeats)
        for suffix, target in zip((".stack", ".onnx"), targets, strict=True):
            ratio = took["theirs"] / took[suffix]
            detail = f"{took['theirs'] * 1e3:,.2f} / {took[suffix] * 1e3:,.2f} ms"
            report(f"Predicting {len(rows):,}: scikit-learn over {suffix}", ratio, least=target, detail=detail)


if __name__ == "__main__":
    main()
