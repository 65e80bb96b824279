"""One call's jobs: each is found in memory, found in the cache, or performed."""

import sys
import time
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from jupyter_stack.engine import cluster, files, pool, shipping
from jupyter_stack.engine.agenda import COLD_START, Agenda
from jupyter_stack.engine.job import Failure, Job, Outcome
from jupyter_stack.engine.origins import FOUNDATIONS
from jupyter_stack.engine.perform import Order, load, perform
from jupyter_stack.engine.progress import Standings
from jupyter_stack.engine.runtime import Runtime
from jupyter_stack.errors import NeedsFits, StackError, counted, show_briefly
from jupyter_stack.learners.anatomy import spine
from jupyter_stack.learners.libraries import comes_from, library_of
from jupyter_stack.options import Options

T = TypeVar("T")
Memory = dict[Hashable, Any]

# The kernel fits only what is over before workers would have started, or have been told of it, and
# is too short to delay an interrupt.
_WARM_START = 0.05
_WORTH_WORKERS = 1.0  # seconds of fits in the kernel, after which the next cell should find workers ready
# These check their arguments before native code sees them. A booster doesn't, and a bad one can be a segfault.
_SAFE_PACKAGES = frozenset({*FOUNDATIONS, *sys.stdlib_module_names, "jupyter_stack"})


@dataclass(frozen=True)
class LastRun:
    """How many fits of base learners a call ran, and how many it reused."""

    fitted: int = 0
    cached: int = 0


class Work:
    """Runs jobs and counts them. `kept` ends up holding just what this call used."""

    def __init__(self, runtime: Runtime, options: Options, known: Memory, kept: Memory | None = None) -> None:
        self.runtime, self.options = runtime, options
        self.cores = runtime.cores(options.jobs)
        self.store = runtime.store if runtime.cached else None
        self.kept: Memory = {} if kept is None else kept
        self._known = known
        self.counts: dict[str, tuple[str, bool]] = {}  # for each fit, its learner's name and whether it ran
        self.unstored = False  # whether the cache failed to take a fit
        self._room: int | None = None

    def last_run(self, name: str | None = None) -> LastRun:
        fitted = [was_fitted for owner, was_fitted in self.counts.values() if name in (None, owner)]
        return LastRun(sum(fitted), len(fitted) - sum(fitted))

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A value that depends only on `key`, from the previous result if that had it."""
        if key not in self.kept:
            self.kept[key] = self._known[key] if key in self._known else compute()
        value: T = self.kept[key]
        return value

    def settle(self) -> None:
        """Let go of the previous result's outcomes. Its small remembered values stay for one more result."""
        self._known = {key: value for key, value in self._known.items() if isinstance(value, float | list)}

    def again(self) -> "Work":
        """For a later call on the same result: it adds to the same memory, and counts afresh."""
        return Work(self.runtime, self.options, self._known, self.kept)

    def run(self, jobs: Sequence[Job], standings: Callable[[], Standings] | None = None) -> list[Outcome]:
        """The jobs' outcomes. If a learner fails, the others finish before the error is raised."""
        missing = {job.key: job for job in reversed(jobs) if not self._find(job)}
        if not self.runtime.may_fit and not all(job.fit.is_meta for job in missing.values()):
            raise NeedsFits
        failures: dict[str, tuple[Job, Failure]] = {}
        while missing := {key: job for key, job in missing.items() if job.fit.name not in failures}:
            # Jobs that share a fit take turns, so that the later ones find it done.
            turn = list({job.fit.key: job for job in missing.values()}.values())
            self._perform(turn[::-1], failures, standings)
            missing = {key: job for key, job in missing.items() if key not in self.kept}
        if failures:
            others = {job.fit.name for job in jobs if not job.fit.is_meta} - failures.keys()
            raise StackError(
                _explained(list(failures.values()), len(others) if self.store and not self.unstored else 0)
            )
        return [self.kept[job.key] for job in jobs]

    def _find(self, job: Job) -> bool:
        outcome = self.kept.pop(job.key, None) or self._known.get(job.key)
        if outcome is not None and files.unchanged(outcome.facts.reads):
            if self.store:
                self.store.touch(job.key)
        elif entry := load(self.store, job.key):
            facts, content = entry
            outcome = Outcome(facts, model=content) if job.ask is None else Outcome(facts, content)
        else:
            return False
        self._keep(job, replace(outcome, fitted=False))
        return True

    def _keep(self, job: Job, outcome: Outcome) -> None:
        if isinstance(outcome.model, bytes):
            outcome = replace(outcome, model=shipping.loads(outcome.model))
        if outcome.model is not None:
            self.kept[job.fit.key] = replace(outcome, output=None)
        if job.ask is not None:
            self.kept[job.key] = replace(outcome, model=None)
        if not job.fit.is_meta and (outcome.fitted or job.fit.key not in self.counts):
            self.counts[job.fit.key] = (job.fit.name, outcome.fitted)

    def _perform(
        self, jobs: list[Job], failures: dict[str, tuple[Job, Failure]], standings: Callable[[], Standings] | None
    ) -> None:
        agenda = Agenda(jobs, self.cores)
        try:
            with closing(self._outcomes(agenda)) as outcomes:
                for ended in outcomes:
                    if ended is not None:
                        self._record(agenda, *ended, failures)
                    for watch in self.runtime.watchers:
                        watch(agenda.progress(standings))
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                kept = counted(self.last_run().fitted if self.store and not self.unstored else 0, "finished fit")
                show_briefly(error, f"KeyboardInterrupt: stopped, with {kept} kept. Running this again resumes.")
            if self.store:
                self.store.trim()  # a worker that was stopped may have left half a file
            raise

    def _record(
        self, agenda: Agenda, job: Job, outcome: Outcome | Failure, failures: dict[str, tuple[Job, Failure]]
    ) -> None:
        if isinstance(outcome, Failure):
            failures.setdefault(job.fit.name, (job, outcome))
            agenda.abandon(job.fit.name)
            agenda.finish(job, None)
            return
        agenda.finish(job, outcome.facts.seconds if outcome.fitted else None)
        self._keep(job, outcome)
        if self.store and outcome.fitted and job.fit.learner.pickled and not outcome.stored:
            self.unstored = True
        if self.store and outcome.stored:
            if self._room is None or self._room < outcome.stored:
                self._room = self.store.limit - self.store.trim()
            else:
                self._room -= outcome.stored

    def _outcomes(self, agenda: Agenda) -> Generator[tuple[Job, Outcome | Failure] | None]:
        for job in agenda.waiting():
            if self._stays_here(job) and job in agenda.waiting():
                yield self._here(job, agenda)
        if not agenda:
            return
        workers, client = self.runtime.workers, self.options.cluster
        needs_a_process = not all(map(_is_safe, agenda.waiting()))
        if client is not None and not (needs_a_process and cluster.is_in_this_process(client)):
            yield from cluster.run(client, agenda, self.store)
            return
        started, packages = time.monotonic(), {name for job in agenda.waiting() for name in job.fit.learner.packages}
        if needs_a_process:
            workers.warm_up(min(self.cores, len(agenda)), packages)  # they start while the kernel fits the rest
        while agenda.is_over_within(_WARM_START if workers.is_warm else COLD_START):
            if (next_job := agenda.peek(only=_is_safe)) is None:
                break
            yield self._here(next_job, agenda)
        if not agenda and time.monotonic() - started > _WORTH_WORKERS and self.cores > 1:
            workers.warm_up(self.cores, packages)
        yield from pool.run(workers, agenda, self.cores, self.store)

    def _stays_here(self, job: Job) -> bool:
        learner = job.fit.learner
        ours = comes_from(learner.estimator, "jupyter_stack.ensemble")
        if self.options.cluster is None:
            nearer = self.store is None and self.cores == 1
        else:  # a cluster can't read the cache, and would fit the model again
            nearer = load(self.store, job.fit.key) is not None
        return learner.pickled is None or ours or nearer or self._model_in_memory(job) is not None

    def _model_in_memory(self, job: Job) -> Outcome | None:
        outcome: Outcome | None = self.kept.get(job.fit.key) or self._known.get(job.fit.key)
        return outcome if outcome and files.unchanged(outcome.facts.reads) else None

    def _here(self, job: Job, agenda: Agenda) -> tuple[Job, Outcome | Failure]:
        learner = job.fit.learner  # on so little data only a booster gains from threads, and from few
        threads = min(self.cores, 2) if learner.uses_threads and library_of(spine(learner.estimator)[-1]).booster else 1
        agenda.start(job, threads)
        order = replace(Order.of(job, self.store, threads), in_kernel=True)
        if known := self._model_in_memory(job):
            order = replace(order, model=(known.facts, known.model))
        return job, perform(order, job.fit.data, job.ask)


def _is_safe(job: Job) -> bool:
    """Whether the kernel may fit it. The packages are those of every part, however it is wrapped."""
    learner = job.fit.learner
    return not learner.has_user_code and _SAFE_PACKAGES.issuperset(learner.packages)


def _explained(failures: list[tuple[Job, Failure]], others: int) -> str:
    lines = []
    for job, failure in failures:
        lines.append(f"{job.fit.label} failed on {job.fit.place}: {_shortened(failure.message)}")
        for function, first, line in failure.frames:
            if source := job.fit.learner.sources.get((function, first)):
                file, text = source
                where = "a cell" if Path(file).stem.isdigit() or file.startswith("<") else file
                lines.append(f"  in {function}, line {line} of {where}")
                lines += [f"    {code.strip()}" for code in text[line - 1 : line]]
    kept = {0: "", 1: "The other learner is cached. "}.get(others, f"The other {others} learners are cached. ")
    return "\n".join([*lines, f"{kept}Fix it or leave it out, and run this again."])


def _shortened(message: str) -> str:
    message = message.partition("Stack trace:")[0].strip()  # XGBoost's, of native frames
    return message if len(message) <= 700 else f"{message[:250]} [...] {message[-400:]}"
