"""Carrying out one job. The same code runs in a worker, on a cluster and in the kernel."""

import io
import os
import pickle
import random
import sys
import time
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn import config_context

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.table import Table
from jupyter_stack.data.text import Array
from jupyter_stack.engine import files, shipping, watching
from jupyter_stack.engine.job import Facts, Failure, Job, Outcome
from jupyter_stack.engine.store import Store
from jupyter_stack.engine.threads import thread_limit
from jupyter_stack.errors import StackError
from jupyter_stack.learners.importance import importances
from jupyter_stack.learners.member import Member
from jupyter_stack.learners.training import train


@dataclass(frozen=True)
class Order:
    """A job without its data, in a form that any process can unpickle."""

    fit_key: str
    key: str
    estimator: Any  # pickled, unless it can't be
    config: Mapping[str, Any]
    rows: Array
    seed: int
    choice: Mapping[str, Any] | None
    is_meta: bool
    has_user_code: bool
    store: Store | None
    uses_threads: bool
    threads: int = 1
    in_kernel: bool = False
    model: tuple[Facts, Any] | None = None  # from a cache that the performer can't read
    return_model: bool = False
    packages: tuple[str, ...] = ()

    @classmethod
    def of(cls, job: Job, store: Store | None, threads: int = 1) -> "Order":
        fit, learner = job.fit, job.fit.learner
        return cls(
            fit.key, job.key, learner.pickled or learner.estimator, learner.config, fit.rows, fit.seed, fit.choice,
            fit.is_meta, learner.has_user_code, store if learner.pickled else None,
            learner.uses_threads, threads,
            return_model=job.ask is None or store is None or learner.pickled is None, packages=learner.packages,
        )  # fmt: skip


def load(store: Store | None, key: str) -> tuple[Facts, Any] | None:
    """An entry: a fit's facts, with its pickled model or with its output for some rows."""
    if store is None or (payload := store.get(key)) is None:
        return None
    facts, content = pickle.loads(payload)
    return (facts, content) if files.unchanged(facts.reads) else None


def save(store: Store | None, key: str, facts: Facts, content: Any) -> int:
    return store.put(key, pickle.dumps((facts, content), protocol=5)) if store else 0


def save_all(store: Store | None, facts: Facts, contents: Mapping[str, Any]) -> int:
    """The bytes that a fit's entries take; 0 unless the store took them all, which the report then says."""
    sizes = [save(store, key, facts, content) for key, content in contents.items()]
    if store and any(sizes) and not all(sizes):
        store.trim()  # no one else counts these bytes
    return sum(sizes) if all(sizes) else 0


def perform(order: Order, data: Dataset, ask: Array | Table | None) -> Outcome | Failure:
    try:
        return _perform(order, data, ask)
    except MemoryError:
        return Failure("it ran out of memory. Make it smaller, or run fewer fits at once with --jobs.")
    except (Exception, SystemExit) as error:
        frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        return Failure(
            str(error) if isinstance(error, StackError) else f"{type(error).__name__}: {str(error).strip()}",
            tuple((code.co_qualname, code.co_firstlineno, line) for code, line in frames),
        )


def _perform(order: Order, data: Dataset, ask: Array | Table | None) -> Outcome:
    travels = isinstance(order.estimator, bytes)
    known = order.model or load(order.store, order.fit_key)
    member: Member
    reads: dict[str, str] = dict(known[0].reads) if known else {}
    if known:
        facts, model = known
        member = shipping.loads(model) if isinstance(model, bytes) else model
    else:
        template = shipping.loads(order.estimator) if travels else order.estimator  # this imports its library
    with _contained(order, reads) as caught:
        if not known:
            started = time.perf_counter()
            member, choice = train(template, data, order.rows, order.seed, order.threads, order.choice)
            facts = Facts(time.perf_counter() - started, choice=choice, threshold=member.own_threshold)
            if order.is_meta:
                facts = replace(facts, importances=importances(member, data, order.rows))
        output = None
        if ask is not None:
            output = member.output(ask if isinstance(ask, Table) else data.features.take(ask))
    said = (f"{one.category.__name__}: {' '.join(str(one.message).split())}" for one in caught)
    facts = replace(facts, warnings=tuple(dict.fromkeys([*facts.warnings, *said])), reads=reads)
    entries: dict[str, Any] = {}
    if not known:
        model = member
        if travels and (order.store or not order.in_kernel):
            try:
                model = shipping.dumps(member)
            except Exception as error:
                raise StackError(f"its fitted model can't be pickled, so it can't be kept: {error}") from None
            entries[order.fit_key] = model
    if output is not None:
        entries[order.key] = output
    stored = save_all(order.store, facts, entries)
    return Outcome(facts, output, model if order.return_model else None, fitted=not known, stored=stored)


@contextmanager
def _contained(order: Order, reads: dict[str, str]) -> Iterator[list[warnings.WarningMessage]]:
    """Give a fit its threads and configuration, keep it quiet, and leave the process as it was."""
    states = random.getstate(), np.random.get_state()
    with ExitStack() as stack:
        stack.callback(random.setstate, states[0])
        stack.callback(np.random.set_state, states[1])
        stack.enter_context(thread_limit(order.threads))
        stack.enter_context(parallel_config(backend="threading" if order.threads > 1 else "sequential"))
        stack.enter_context(config_context(**order.config))
        stack.enter_context(redirect_stdout(io.StringIO()))
        stack.enter_context(redirect_stderr(io.StringIO()))
        if order.has_user_code:
            stack.enter_context(watching.recording(reads, order.packages))
        caught = stack.enter_context(warnings.catch_warnings(record=True))
        warnings.simplefilter("default")
        for category in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning, ImportWarning):
            warnings.simplefilter("ignore", category)
        yield caught


def surroundings() -> tuple[str, list[str], dict[str, str]]:
    """What the user's code may read of the kernel's process, and a warm worker may have stale."""
    return os.getcwd(), list(sys.path), dict(os.environ)
