"""The jobs that wait: which goes next, and how long the rest will take."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from itertools import chain

from jupyter_stack.engine.job import REFIT, Job
from jupyter_stack.engine.progress import Progress, Standings

_MOMENT = 0.5  # seconds
COLD_START = 3.5  # seconds of fits that are over before a new worker would be of use


class Agenda:
    """Longest first, so that the cores finish together.

    One fit of each learner goes ahead, which times it and finds its mistakes early. So do learners that take little of
    the time, whose scores can then be shown while the others run.
    """

    def __init__(self, jobs: Iterable[Job], slots: int) -> None:
        self.slots = slots  # how many run at once
        self.waiting_for = ""  # why none can
        self._waiting: dict[str, deque[Job]] = {}
        # A learner's refit follows its folds, so that a mistake is reported on a fold.
        for job in sorted(jobs, key=lambda job: (job.fit.place == REFIT, -len(job.fit.rows))):
            self._waiting.setdefault(job.fit.name, deque()).append(job)
        self._total = {name: len(jobs) for name, jobs in self._waiting.items()}
        self._done: Counter[str] = Counter()
        self._started: set[str] = set()
        self._running: dict[Job, tuple[float, int]] = {}
        self._pace: dict[str, float] = {}  # seconds taken over seconds guessed

    def __len__(self) -> int:
        return sum(map(len, self._waiting.values()))

    def waiting(self) -> list[Job]:
        return [job for jobs in self._waiting.values() for job in jobs]

    def seconds(self, job: Job) -> float:
        return job.fit.guess * self._pace.get(job.fit.name, 1.0)

    def is_over_within(self, budget: float) -> bool:
        """Whether each job is over in a moment, and all within the budget. The user's own code may take any time."""
        total = 0.0
        for job in chain.from_iterable(self._waiting.values()):
            total += (seconds := self.seconds(job))
            if job.fit.learner.has_user_code or seconds > _MOMENT or total > budget:
                return False
        return True

    def scales(self, job: Job) -> bool:
        """Whether it has been timed, and more threads speed it up."""
        return job.fit.name in self._pace and job.fit.learner.grows_trees

    def share(self, job: Job) -> float:
        """Of all the work that is left."""
        return self.seconds(job) / self._left()

    def _left(self) -> float:
        running = sum(max(due - time.monotonic(), 0) * threads for due, threads in self._running.values())
        return running + sum(len(jobs) * self.seconds(jobs[0]) for jobs in self._waiting.values() if jobs)

    def slight_beside(self, job: Job) -> Job | None:
        """Another job, if all the others together are little beside this one."""
        if len(self._waiting[job.fit.name]) > 1:
            return None
        others = [one for one in self.waiting() if one is not job]
        slight = others and sum(map(self.seconds, others)) < 0.25 * self.seconds(job)
        return others[0] if slight and not others[0].fit.learner.on_gpu else None

    def peek(self, gpu: bool = True, only: Callable[[Job], bool] = lambda job: True) -> Job | None:
        heads = [jobs[0] for jobs in self._waiting.values() if jobs and (gpu or not jobs[0].fit.learner.on_gpu)]
        little = max(_MOMENT, 0.05 * self._left())

        def priority(job: Job) -> tuple[bool, bool, float]:
            name, seconds = job.fit.name, self.seconds(job)
            is_quick = name in self._pace and self._total[name] * seconds < little
            return name not in self._started, is_quick, seconds

        return max(filter(only, heads), key=priority, default=None)

    def start(self, job: Job, threads: int = 1) -> float:
        """Take a job off the agenda, and return when it should end."""
        self._waiting[job.fit.name].remove(job)
        self._started.add(job.fit.name)
        self._running[job] = (time.monotonic() + self.seconds(job) / threads, threads)
        return self._running[job][0]

    def finish(self, job: Job, seconds: float | None) -> None:
        _, threads = self._running.pop(job)
        self._done[job.fit.name] += 1
        if seconds is not None:
            self._pace[job.fit.name] = seconds * threads / job.fit.guess

    def abandon(self, name: str) -> None:
        self._waiting[name].clear()

    def progress(self, standings: Callable[[], Standings] | None) -> Progress:
        counts = {name: (self._done[name], total) for name, total in self._total.items()}
        seconds_left = self._left() / self.slots if self._pace and not self.waiting_for else None
        return Progress(counts, seconds_left, standings, self.waiting_for)
