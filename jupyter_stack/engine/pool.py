"""Running jobs on the local workers, with their share of the cores."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from joblib.externals import loky

from jupyter_stack.data.table import Table
from jupyter_stack.engine.agenda import COLD_START, Agenda
from jupyter_stack.engine.job import CRASH, Failure, Job, Outcome
from jupyter_stack.engine.parcels import shared
from jupyter_stack.engine.perform import Order, surroundings
from jupyter_stack.engine.standby import Standby
from jupyter_stack.engine.store import Store

_TICK = 0.25


@dataclass(frozen=True)
class _Running:
    job: Job
    executor: Any
    threads: int
    due: float


def run(
    standby: Standby, agenda: Agenda, cores: int, store: Store | None
) -> Iterator[tuple[Job, Outcome | Failure] | None]:
    """Yield each job as it ends, and None now and then while none does."""
    running: dict[Future[Any], _Running] = {}
    parcels: dict[int, Any] = {}
    context = surroundings()
    with ExitStack() as cleanup:

        def parcel(value: object) -> Any:
            if id(value) not in parcels:
                parcels[id(value)] = cleanup.enter_context(shared(value))
            return parcels[id(value)]

        def has_worker() -> bool:
            """Quick jobs do better to queue for a busy worker than to wait for another to start."""
            return standby.is_warm or not running or not agenda.is_over_within(COLD_START)

        try:
            while agenda or running:
                while has_worker() and (chosen := _next(agenda, list(running.values()), cores)):
                    job, threads = chosen
                    ask = parcel(job.ask) if isinstance(job.ask, Table) else job.ask
                    task = (Order.of(job, store, threads), parcel(job.fit.data), ask, context)
                    executor, future = standby.submit(*task)
                    running[future] = _Running(job, executor, threads, agenda.start(job, threads))
                done, _ = wait(running, _TICK, FIRST_COMPLETED)
                if not done:
                    yield None
                for future in done:
                    ended = running.pop(future)
                    try:
                        outcome = future.result()
                        standby.take_back(ended.executor, future)
                    except Exception as error:
                        crashed = isinstance(error, loky.BrokenProcessPool)
                        outcome = CRASH if crashed else Failure(f"{type(error).__name__}: {error}")
                        ended.executor.shutdown(kill_workers=True)
                    yield ended.job, outcome
        finally:
            for unfinished in running.values():
                unfinished.executor.shutdown(kill_workers=True)


def _next(agenda: Agenda, running: list[_Running], cores: int) -> tuple[Job, int] | None:
    """The job to start now, and its threads: one each while there is enough other work for the cores."""
    free = cores - sum(one.threads for one in running)
    job = agenda.peek(gpu=not any(one.job.fit.learner.on_gpu for one in running)) if free > 0 else None
    if job is None:
        return None
    if agenda.scales(job) and (slight := agenda.slight_beside(job)):
        job = slight  # so that the long one is last, and can have every core
    if not job.fit.learner.uses_threads:
        return job, 1
    if len(agenda) == 1 and running and agenda.scales(job):
        # The last job does better to wait a moment for the other cores than to run alone on one.
        remaining = [one.due - time.monotonic() for one in running]
        if max(map(abs, remaining)) < 0.25 * agenda.seconds(job):
            return None
    # A job that would outlast all the others on one thread gets more.
    needed = math.ceil(agenda.share(job) * cores - 0.15) if job.fit.learner.grows_trees else 1
    return job, min(max(free // len(agenda), needed, 1), free)
