"""Choosing learners from the portfolio: by the data's shape and the clock, never by their scores."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Real
from time import monotonic

from jupyter_stack.data.digest import digest
from jupyter_stack.engine.job import Job
from jupyter_stack.engine.progress import Progress
from jupyter_stack.engine.work import Work
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import StackError
from jupyter_stack.fitting.declaration import Declaration, Entry, declare_entries
from jupyter_stack.fitting.result import Result
from jupyter_stack.fitting.run import problem_of, run
from jupyter_stack.learners import portfolio
from jupyter_stack.learners.portfolio import Choice, Shape


class _OutOfTime(Exception):
    pass


def choose(declaration: Declaration, work: Work, time_limit: float | None) -> list[Entry]:
    """The learners to add to a declaration. With a limit they have been fitted, and `work` remembers it."""
    started = monotonic()
    if time_limit is not None and not (isinstance(time_limit, Real) and 0 < time_limit < float("inf")):
        raise StackError(f"--time-limit takes a number of seconds above 0, not {time_limit!r:.40}.")
    problem = problem_of(declaration, work)
    choices = portfolio.choices(Shape.of(problem.data, problem.splits), extended=time_limit is not None)
    choices = [choice for choice in choices if choice.name not in declaration.names]  # the user's own stay
    if time_limit is None or not choices:
        return [_entry(choice) for choice in choices]

    # What fits in the time varies from run to run, so the first run's answer is kept.
    splits = [split.digests for split in problem.splits]
    key = digest("auto", problem.data.digest, splits, declaration.options.seed, choices, float(time_limit))
    if work.store and (earlier := work.store.get(key)):
        choices = [choice for choice in choices if choice.name in json.loads(bytes(earlier))]
    # The rest is for scoring and showing the result.
    cells = len(problem.data) * max(problem.data.target.n_classes, 2)
    deadline = started + time_limit - min(0.3 + 2e-6 * cells, time_limit / 4)
    entries = _within(deadline, declaration, choices, work)
    if work.store:
        work.store.put(key, json.dumps([entry.name for entry in entries]).encode())
    return entries


def _entry(choice: Choice) -> Entry:
    [entry] = declare_entries({choice.name: portfolio.build(choice.code)}, 1, None)
    return replace(entry, code=choice.code)


def _within(deadline: float, declaration: Declaration, choices: Sequence[Choice], work: Work) -> list[Entry]:
    """Fit and refit learners in order, a few at a time, passing over those that would not finish."""
    entries: list[Entry] = []
    waiting = list(choices)
    guessed = taken = 1.0  # core-seconds so far, which scale the guesses to this machine and this data
    while waiting:
        room = (deadline - monotonic()) * work.cores * guessed / taken
        wave = [] if entries else [waiting.pop(0)]  # the first is cheap, and always runs
        for choice in list(waiting) if entries else ():
            # A wave that runs out of time is lost whole, so one of several takes only part of what is left.
            if len(wave) < work.cores and sum(one.seconds for one in (*wave, choice)) <= room * (0.4 if wave else 1):
                wave.append(choice)
                waiting.remove(choice)
        if not wave:
            break
        added = [_entry(choice) for choice in wave]
        with suppress(_OutOfTime), _until(deadline if entries else None, work):
            result = run(declaration.with_entries([*entries, *added]), work.runtime, work.kept, after=work)
            _refit(result)
            work.kept.update(result.work.kept)
            entries += added
            guessed += sum(choice.seconds for choice in wave)
            taken += 1.25 * sum(result.fit_seconds(choice.name) for choice in wave)
    order = [choice.name for choice in choices]
    return sorted(entries, key=lambda entry: order.index(entry.name))


def _refit(result: Result) -> None:
    ladder = result.ladder
    needed = ladder.wiring.needed([ENSEMBLE], ladder.ignored) - {ENSEMBLE}
    fits = [fit for name in needed if ladder.members[name].entry.learner for fit in ladder.predicting_fits(name)]
    result.work.run([Job(fit, fit.rows[:1]) for fit in fits])


@contextmanager
def _until(deadline: float | None, work: Work) -> Iterator[None]:
    def check(progress: Progress) -> None:
        if deadline is not None and monotonic() > deadline:
            raise _OutOfTime

    work.runtime.watchers.append(check)
    try:
        yield
    finally:
        work.runtime.watchers.remove(check)


def cell_for(declaration: Declaration) -> str | None:
    """The body of a `%%stack` cell that declares the learners that `auto` added, if it added any."""
    lines = [f"{entry.name} = {entry.code}" for entry in declaration.entries if entry.code]
    return "\n".join([*portfolio.imports(lines), "", *lines]) if lines else None
