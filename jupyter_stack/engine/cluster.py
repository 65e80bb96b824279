"""The same jobs on a Dask cluster. Dask places and retries them; results land in the local cache."""

import logging
import pickle
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from jupyter_stack.data.table import Table
from jupyter_stack.engine.agenda import Agenda
from jupyter_stack.engine.job import CRASH, Failure, Job, Outcome
from jupyter_stack.engine.origins import version_of
from jupyter_stack.engine.perform import Order, perform, save_all
from jupyter_stack.engine.store import Store
from jupyter_stack.errors import StackError

_TICK = 0.25
# A fit seeds the global generators and records warnings, which a worker's threads would share.
_one_fit_at_a_time = threading.Lock()


def checked_client(client: Any) -> Any:
    if not hasattr(client, "submit") or not hasattr(client, "nthreads"):
        raise StackError(f"--cluster takes a dask.distributed.Client, not a {type(client).__name__}.")
    if client.status != "running":
        raise StackError("the --cluster client is closed. Connect a new one, or go local with `--cluster none`.")
    return client


def is_in_this_process(client: Any) -> bool:
    """As it is with `processes=False`: its workers are the kernel's own threads."""
    return bool(checked_client(client).scheduler.address.startswith("inproc://"))


def run(client: Any, agenda: Agenda, store: Store | None) -> Iterator[tuple[Job, Outcome | Failure] | None]:
    """Yield each job as it ends, and None now and then while none does."""
    from distributed import wait

    running: dict[Any, Job] = {}
    sent: dict[int, Any] = {}

    def send(value: object) -> Any:
        # As a task rather than scattered, so that the scheduler can make it again if its holders die.
        if id(value) not in sent:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                sent[id(value)] = client.submit(pickle.loads, pickle.dumps(value, protocol=5), pure=False)
        return sent[id(value)]

    try:
        while agenda or running:
            _count_workers(client, agenda)
            gpu = not any(job.fit.learner.on_gpu for job in running.values())
            while len(running) <= agenda.slots and (job := agenda.peek(gpu)):
                gpu = gpu and not job.fit.learner.on_gpu
                versions = {name: version_of(name) for name in (*job.fit.learner.packages, "jupyter_stack")}
                ask = send(job.ask) if isinstance(job.ask, Table) else job.ask
                order = pickle.dumps(Order.of(job, None))
                running[client.submit(_work, order, send(job.fit.data), ask, versions, pure=False)] = job
                agenda.start(job)
            with suppress(TimeoutError):
                wait(list(running), _TICK, "FIRST_COMPLETED")
            if not (done := [future for future in running if future.done()]):
                yield None
            for future in done:
                job = running.pop(future)
                yield job, _landed(client, future, job, store)
    finally:
        if client.status == "running":
            client.cancel([*running, *sent.values()])


def _count_workers(client: Any, agenda: Agenda) -> None:
    """Having none is no error: a cluster may be scaling up, or its workers may be in a batch queue."""
    workers = len(checked_client(client).nthreads())
    if not workers and not agenda.waiting_for:
        # Logged as well as shown, since a script or a batch run has no progress display.
        logging.getLogger("jupyter_stack").warning(
            "Waiting for a Dask worker: the cluster at %s has none. The fits go on when one joins. "
            "To fit locally, interrupt this and use `--cluster none` (cluster=None); finished fits are kept.",
            client.scheduler.address,
        )
    agenda.slots, agenda.waiting_for = workers or 1, "" if workers else "a Dask worker: the cluster has none"


def _landed(client: Any, future: Any, job: Job, store: Store | None) -> Outcome | Failure:
    from distributed import KilledWorker

    try:
        outcome: Outcome | Failure = future.result()
    except KilledWorker:
        return CRASH
    except Exception as error:
        checked_client(client)
        return Failure(f"the cluster could not run it: {error!r}. Workers need the kernel's packages, and this one.")
    if isinstance(outcome, Failure):
        return outcome
    outputs = {} if job.ask is None else {job.key: outcome.output}
    stored = save_all(store, outcome.facts, {job.fit.key: outcome.model} | outputs)
    return replace(outcome, stored=stored, model=outcome.model if job.ask is None or store is None else None)


def _work(order: bytes, data: Any, ask: Any, versions: Mapping[str, str]) -> Outcome | Failure:
    """Runs on a worker. Each job checks the versions, since workers can join at any time."""
    from distributed import get_worker

    for package, ours in versions.items():
        if (theirs := version_of(package)) != ours:
            name = "Python" if package == "sys" else package
            return Failure(f"a worker has {name} {theirs:.12}, but the kernel has {ours:.12}. Install the same.")
    task: Order = pickle.loads(order)
    with _one_fit_at_a_time:
        return perform(replace(task, threads=get_worker().state.nthreads if task.uses_threads else 1), data, ask)
