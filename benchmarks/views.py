"""How long the output and a what-if take to draw, and how large the output is, for ten learners; and small cells.

python benchmarks/views.py
"""

import json
import operator
import statistics
from functools import partial

from common import empty_cache, kernel, report, timed
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

LEARNERS = 10
REPEATS = 5
SETUP = """%load_ext jupyter_stack
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from xgboost import XGBClassifier
X, y = make_classification(500, 8, random_state=0)
"""
SMALL_CELLS = {"naive Bayes": "GaussianNB()", "20 rounds of XGBoost": "XGBClassifier(n_estimators=20)"}


def measure(rows):
    from jupyter_stack import Stack
    from jupyter_stack.views.dashboard import Dashboard
    from jupyter_stack.views.output import bundle
    from jupyter_stack.views.summary import summarize

    X, y = make_classification(rows, 12, n_informative=8, random_state=0)
    stack = Stack(X, y)
    scoring, draws, sizes = [], [], []
    # The learners are new each time, so that no score or picture is remembered from the time before.
    for repeat in range(REPEATS):
        seeds = range(repeat * LEARNERS, (repeat + 1) * LEARNERS)
        stack.add(tree=[DecisionTreeClassifier(max_depth=5, max_features=3, random_state=seed) for seed in seeds])
        scoring.append(timed(lambda: summarize(stack._result)))
        draws.append(timed(lambda: sizes.append(len(json.dumps(bundle(stack._result, "stack", (), True))))))
    print(f"{rows:,} rows (medians of {REPEATS})")
    report("drawing the output", statistics.median(draws), most=0.3, unit=" s")
    report(
        "the same, with every score that it shows",
        statistics.median(map(operator.add, scoring, draws)),
        most=0.3,
        unit=" s",
    )
    report("the largest stored output", max(sizes) / 1000, most=200, unit=" KB")

    controls = Dashboard(stack._result, "stack").controls
    changes = {
        "leaving a learner out": [(switch, False) for switch in list(controls.switches.values())[:REPEATS]],
        "another metric": [(controls.metric, name) for name in ("logloss", "brier", "aucpr", "accuracy", "f1")],
        "another threshold": [(controls.threshold, value) for value in (0.2, 0.3, 0.4, 0.6, 0.7)],
        "another metalearner": [(controls.meta, name) for name in ("convex", "greedy", "average", "best", "glm")],
    }
    for what, settings in changes.items():
        times = []
        for control, value in settings:
            times.append(timed(partial(setattr, control, "value", value)))
            controls.reset()
        report(f"what-if: {what}", statistics.median(times), most=0.5, unit=" s")


def measure_small_cells():
    """Whole cells in a real kernel, where a booster goes to a worker and the charts to their own process."""
    print(f"Small cells, 500 rows (medians of {REPEATS})")
    with kernel(SETUP) as run:
        for what, learner in SMALL_CELLS.items():
            times = [run(f"%%stack X y --seed {seed}\nonly = {learner}") for seed in range(REPEATS)]
            report(what, statistics.median(times), unit=" s")


def main():
    from jupyter_stack.views.output import warm_up

    warm_up()
    with empty_cache():
        for rows in (1_000, 100_000):
            measure(rows)
        measure_small_cells()


if __name__ == "__main__":
    main()
