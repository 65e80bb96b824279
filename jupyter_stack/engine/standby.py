"""Worker processes that wait for jobs. `%load_ext` imports this, so it imports nothing heavy."""

import multiprocessing
import os
from collections.abc import Iterable
from concurrent.futures import Future
from functools import cache
from typing import Any

from joblib.externals import loky

from jupyter_stack.engine import worker

_MOST_STARTED_EARLY = 4


class Standby:
    """Each worker has an executor of its own, so that a crash fails only the job that caused it."""

    def __init__(self) -> None:
        self._idle: list[tuple[Any, Future[Any]]] = []  # each with the last thing that it was given

    @property
    def is_warm(self) -> bool:
        return any(last.done() for _, last in self._idle)

    def warm_up(self, cores: int, packages: Iterable[str]) -> None:
        """Start workers in the background, for the jobs to come."""
        while len(self._idle) < min(cores, _MOST_STARTED_EARLY):
            self._idle.insert(0, _started(packages))

    def submit(self, *task: Any) -> tuple[Any, Future[Any]]:
        self._idle.sort(key=lambda idle: idle[1].done())  # one that is ready, before one that is starting
        while self._idle:
            executor, _ = self._idle.pop()
            try:
                return executor, executor.submit(worker.work, *task)
            except loky.BrokenProcessPool:  # it died while idle, which is no learner's fault
                executor.shutdown(kill_workers=True)
        executor, _ = _started(())
        return executor, executor.submit(worker.work, *task)

    def take_back(self, executor: Any, finished: Future[Any]) -> None:
        self._idle.append((executor, finished))

    def disown(self) -> None:
        """For a fork, which can't talk to its parent's workers."""
        self._idle = []

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].shutdown(kill_workers=True)


def _started(packages: Iterable[str]) -> tuple[Any, Future[Any]]:
    one_thread = dict.fromkeys(worker.THREAD_VARIABLES, "1")
    # With one hash seed, a set has the same order on the worker that predicts as on the one that fitted.
    variables = one_thread | {"PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0")}
    executor = loky.ProcessPoolExecutor(1, initializer=worker.start, initargs=(os.getpid(),), env=variables)
    # A daemon, such as a `multiprocessing.Pool`'s process, may have no children lest they outlive it. These don't.
    this = multiprocessing.current_process()
    was_daemon, this.daemon = this.daemon, False
    try:
        return executor, executor.submit(worker.rehearse, sorted(packages))
    finally:
        this.daemon = was_daemon


@cache
def shared_standby() -> Standby:
    standby = Standby()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=standby.disown)
    return standby
