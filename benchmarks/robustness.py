"""How long an interrupt and a refusal take."""

import time
from contextlib import suppress

import numpy as np
import pandas as pd
from common import empty_cache, kernel, report, timed
from sklearn.linear_model import LogisticRegression

from jupyter_stack import Stack, StackError

SETUP = """
%load_ext jupyter_stack
from sklearn.datasets import make_classification
from sklearn.svm import SVC
X, y = make_classification(100_000, flip_y=0.5, random_state=0)
"""


def interrupt():
    with empty_cache(), kernel(SETUP) as run:
        run.client.execute("%%stack X y\nslow = SVC()")  # minutes in native code, which ignores signals
        time.sleep(6)
        seconds = timed(lambda: (run.interrupt(), run.client.get_shell_msg(timeout=60)))
    report("An interrupt during a native fit returns in", seconds, most=1, unit=" s")


def refusals():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1_000_000, 10))).assign(id=range(1_000_000))
    frame["y"] = frame[0] > 0
    for what, options in (
        ("a continuous target", {"target": 0}),
        ("an id as folds", {"target": "y", "fold_column": "id"}),
    ):

        def refuse(options=options):
            with suppress(StackError):
                Stack(frame, task="classification", **options).add(linear=LogisticRegression())
                raise AssertionError("it was accepted")

        report(f"Refusing {what} on 1,000,000 rows", timed(refuse), most=1, unit=" s")


def main():
    interrupt()
    refusals()


if __name__ == "__main__":
    main()
