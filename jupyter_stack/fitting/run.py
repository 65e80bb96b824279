"""The one way from a declaration to a result."""

import numpy as np

from jupyter_stack.data.digest import digest
from jupyter_stack.data.problem import DECIDED_BY, Problem, resolve
from jupyter_stack.engine.runtime import Runtime
from jupyter_stack.engine.work import Memory, Work
from jupyter_stack.ensemble.scorers import choose_metric
from jupyter_stack.ensemble.scores import Scores
from jupyter_stack.errors import StackError
from jupyter_stack.fitting.declaration import Declaration, identity
from jupyter_stack.fitting.levels import climb
from jupyter_stack.fitting.result import Result
from jupyter_stack.fitting.scoring import for_new_rows, holdout_scores, scoring_plan
from jupyter_stack.fitting.standings import Scoreboard


def problem_of(declaration: Declaration, work: Work) -> Problem:
    options, task = declaration.options, declaration.task()

    key = (
        digest(declaration.source.digest, task),
        *(identity(getattr(options, name)) for name in DECIDED_BY),
    )
    problem = work.remember(key, lambda: resolve(declaration.source, options, task))
    if options.threshold is not None and (classes := problem.data.target.n_classes) != 2:
        found = f"there are {classes}" if classes else "this is regression"
        raise StackError(f"--threshold is for two classes, and {found}. Leave it out.")
    return problem


def run(declaration: Declaration, runtime: Runtime, known: Memory | None = None, after: Work | None = None) -> Result:
    """Fit what the declaration needs and neither `known`, an earlier result's memory, nor the cache has.

    `after` is earlier work of the same call, whose counts go on.
    """
    options = declaration.options
    work = Work(runtime, options, known or {})
    work.counts = after.counts if after else {}
    problem = problem_of(declaration, work)
    data, test = problem.data, problem.test
    metric = choose_metric(options.metric, data)
    new_rows = None if test is None else test.features
    scoreboard = Scoreboard(data, metric, options.threshold, work)
    ladder = climb(declaration, data, problem.splits, np.arange(len(data)), metric, work, new_rows, scoreboard)
    scores, thresholds = holdout_scores(
        ladder.members.values(), scoring_plan(ladder), data, metric, options.threshold, work
    )
    test_scores = None
    if test is not None:
        predictions = ladder.predict(test.features, work)
        test_scores = Scores(test, predictions, for_new_rows(thresholds, ladder, predictions, work), work.remember)
    result = Result(declaration, problem, ladder, metric, scores, thresholds, test_scores, work)
    result.ranking  # noqa: B018  (a scorer that fails must fail this call, not a later one)
    work.settle()
    return result


def check_without_learners(declaration: Declaration, work: Work) -> None:
    """The first learners decide the task, so until then the data is right if it suits either."""
    errors = []
    either = [] if declaration.options.task else ["classification", "regression"]
    for task in dict.fromkeys([declaration.task(), *either]):
        tried = declaration.with_options({"task": task})
        try:
            choose_metric(tried.options.metric, problem_of(tried, work).data)
        except StackError as error:
            errors.append(error)
        else:
            return
    raise errors[0]
