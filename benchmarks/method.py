"""How often the verdict is wrong, by seeded simulation; and what each metalearner costs."""

import numpy as np
import pandas as pd
from common import empty_cache, report, timed
from scale import simulated
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from jupyter_stack import Stack
from jupyter_stack.engine.runtime import Runtime
from jupyter_stack.ensemble.metalearners import METALEARNERS
from jupyter_stack.fitting.declaration import declare_entries
from jupyter_stack.fitting.run import run

RUNS, ROWS, GROUP = 200, 600, 10


def ensemble_wins(seed, classes, grouped, gain):
    """The truth is linear. With no gain one learner is the true model; with a gain each sees half of it."""
    generator = np.random.default_rng(seed)
    groups = np.arange(ROWS) // GROUP

    def draw(columns):
        own = generator.normal(size=(ROWS, columns))
        return 0.4 * own + 0.9 * generator.normal(size=(ROWS // GROUP, columns))[groups] if grouped else own

    X = draw(4)
    signal, noise = X.sum(axis=1) / 2, draw(1)[:, 0]
    y = generator.random(ROWS) < expit(2 * signal + noise * grouped) if classes else signal + noise
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y, **{"g": groups} if grouped else {})
    linear = LogisticRegression() if classes else LinearRegression()
    tree = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(max_depth=3)
    if gain:
        entries = declare_entries({"left": linear}, 1, ["a", "b"]) + declare_entries({"right": linear}, 1, ["c", "d"])
    else:
        entries = declare_entries({"true": linear, "tree": tree}, 1, None)
    declaration = Stack(frame, target="y", groups="g" if grouped else None, jobs=1)._declaration
    return run(declaration.with_entries(entries), Runtime(cached=False)).verdict.ensemble_wins


def verdicts():
    for classes, metric in ((0, "RMSE"), (2, "AUC")):
        for grouped in (False, True):
            rows = "groups" if grouped else "independent rows"
            false = np.mean([ensemble_wins(seed, classes, grouped, False) for seed in range(RUNS)])
            report(f"Wins with no real gain: {metric}, {rows}", 100 * false, most=5, unit="%", detail=f"{RUNS} runs")
            found = np.mean([ensemble_wins(seed, classes, grouped, True) for seed in range(RUNS // 4)])
            report(f"Wins with a clear gain: {metric}, {rows}", 100 * found, unit="%", detail=f"{RUNS // 4} runs")


def metalearners():
    seconds = {}
    for rows in (100_000, 1_000):
        X, y = simulated(rows, 10)
        with empty_cache():
            stack = Stack(X, y, meta={"m0": 1})
            for number in range(5):
                stack.add({f"m{number}": GaussianNB()}, use=np.roll(X.columns, number)[:7])
            stack.set(meta=DecisionTreeClassifier(max_depth=12))  # starts the workers
            seconds[rows] = {
                name: timed(lambda stack=stack, name=name: stack.set(meta=name).leaderboard) for name in METALEARNERS
            }
    for name in METALEARNERS:
        detail = f"{seconds[1_000][name]:.2f} s on 1,000 rows"
        report(f"--meta {name}, 5 learners, 100,000 rows", seconds[100_000][name], unit=" s", detail=detail)


def main():
    verdicts()
    metalearners()


if __name__ == "__main__":
    main()
