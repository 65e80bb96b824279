"""How far a batch of fits has come. `%load_ext` imports this, so it imports nothing heavy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Standings:
    """The holdout scores of the learners that have finished, best first."""

    metric: str
    scores: Mapping[str, float]


@dataclass(frozen=True)
class Progress:
    """Fits done and fits in all for each learner, and the seconds left once a fit has been timed."""

    learners: dict[str, tuple[int, int]]
    seconds_left: float | None
    standings: Callable[[], Standings] | None = None  # scoring takes time, so it waits until they are drawn
    waiting_for: str = ""  # what has to happen before any fit can go on

    @property
    def is_finished(self) -> bool:
        return all(done == total for done, total in self.learners.values())


Watcher = Callable[[Progress], None]

shared_watchers: list[Watcher] = []  # those of the runtime that every `Stack` uses
