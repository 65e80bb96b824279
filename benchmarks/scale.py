"""Our own cost as rows, learners, columns and classes grow, on simulated data."""

import threading

import numpy as np
import pandas as pd
import psutil
from common import empty_cache, report, timed
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from xgboost import XGBClassifier

from jupyter_stack import Stack
from jupyter_stack.data.dataset import Source


def simulated(rows, columns=20, classes=2):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(rows, columns))
    y = (X[:, :10] @ generator.normal(size=(10, classes)) + generator.gumbel(size=(rows, classes)) * 2).argmax(1)
    return pd.DataFrame(X).add_prefix("x"), y


def leaderboard_seconds(X, y, learners):
    with empty_cache():
        return timed(lambda: Stack(X, y).add(learners).leaderboard)


def dropping():
    X, y = simulated(100_000, 11)
    with empty_cache():
        stack = Stack(X, y)
        for number in range(11):
            stack.add({f"m{number}": GaussianNB()}, use=np.roll(X.columns, number)[:7])
        level_one = stack.level_one.drop(columns="m0")
        _ = stack.leaderboard
        ours = timed(lambda: stack.drop("m0").leaderboard)

    def peer():
        roc_auc_score(y, cross_val_predict(LogisticRegression(), level_one, y, method="predict_proba")[:, 1])
        LogisticRegression().fit(level_one, y)

    theirs = timed(peer)
    report(
        "Dropping 1 of 11 on 100,000 rows: scikit-learn over ours",
        theirs / ours,
        least=3,
        detail=f"{theirs:.2f} / {ours:.2f} s",
    )


def peak_memory(function):
    """The most that this process and its workers add, with shared pages counted once."""

    def used():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return sum(process.memory_full_info().pss for process in processes)

    samples, done = [used()], threading.Event()

    def watch():
        while not done.wait(0.03):
            samples.append(used())

    (watcher := threading.Thread(target=watch)).start()
    function()
    done.set()
    watcher.join()
    return max(samples) - samples[0]


def rows():
    learners = {"bayes": GaussianNB(), "linear": LogisticRegression(), "ridge": RidgeClassifier()}
    small, large = simulated(100_000), simulated(1_000_000)
    leaderboard_seconds(*small, learners)  # starts the workers
    few, many = leaderboard_seconds(*small, learners), leaderboard_seconds(*large, learners)
    report("1,000,000 rows over 100,000", many / few, most=12, detail=f"{many:.1f} / {few:.2f} s")
    # This learner uses no memory but its training rows, which any fit must be handed.
    size = large[0].memory_usage().sum()
    added = peak_memory(
        lambda: leaderboard_seconds(*large, {"idle": DummyClassifier(), "idler": DummyClassifier(strategy="uniform")})
    )
    handed = 0.8 * size * min(psutil.cpu_count(), 10)
    report(
        "Memory added, less the fits' training rows, over the frame's",
        (added - handed) / size,
        most=3,
        detail=f"{added / 1e6:.0f} MB in all, frame {size / 1e6:.0f} MB",
    )


def overhead():
    """With learners that cost nothing, all of the time is ours."""

    def seconds(learners=10, columns=200, classes=5):
        idle = {f"m{seed}": DummyClassifier(strategy="stratified", random_state=seed) for seed in range(learners)}
        return leaderboard_seconds(*simulated(5_000, columns, classes), idle)

    usual = seconds()
    for what, grown in (
        ("100 learners over 10", seconds(learners=100)),
        ("2,000 columns over 200", seconds(columns=2_000)),
        ("50 classes over 5", seconds(classes=50)),
    ):
        report(f"Overhead: {what}", grown / usual, most=10, detail=f"{grown:.2f} / {usual:.2f} s")


def fingerprinting():
    generator, rows = np.random.default_rng(0), 1_000_000
    words = pd.Series([f"word {number}" for number in range(1_000)])
    makers = [
        lambda: generator.normal(size=rows),
        lambda: generator.integers(0, 100, rows),
        lambda: words.take(generator.integers(0, 1_000, rows)).array,
        lambda: pd.Categorical.from_codes(generator.integers(0, 1_000, rows), words),
        lambda: pd.to_datetime(generator.integers(0, 10**9, rows), unit="s"),
        lambda: generator.random(rows) > 0.5,
    ]
    frame = pd.DataFrame({f"c{number}": makers[number % 6]() for number in range(30)})
    ours, theirs = timed(lambda: Source.read(frame).digest), timed(lambda: pd.util.hash_pandas_object(frame))
    report(
        "Copying and hashing 1,000,000 x 30, over hash_pandas_object",
        ours / theirs,
        most=1,
        detail=f"{ours:.2f} / {theirs:.2f} s",
    )


def many_levels():
    generator = np.random.default_rng(0)
    codes = generator.permutation(200_000) % 50_000
    X = pd.DataFrame({"text": [f"value {code}" for code in codes], "x": generator.normal(size=200_000)})
    learners = {"linear": LogisticRegression(), "xgb": XGBClassifier(n_estimators=20)}
    before = sum(one.memory_full_info().pss for one in [psutil.Process(), *psutil.Process().children()])
    peak = before + peak_memory(lambda: leaderboard_seconds(X, X.x > 0.5, learners))
    report("50,000 distinct texts in 200,000 rows: all processes' memory", peak / 1e9, most=2, unit=" GB")


def main():
    many_levels()
    dropping()
    overhead()
    fingerprinting()
    rows()


if __name__ == "__main__":
    main()
