"""The cache and the workers that stacks share."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import joblib
import platformdirs

from jupyter_stack.engine.progress import Watcher, shared_watchers
from jupyter_stack.engine.standby import Standby, shared_standby
from jupyter_stack.engine.store import Store
from jupyter_stack.errors import StackError

CACHE_VARIABLE = "JUPYTER_STACK_CACHE"
_UNITS = ("", "K", "M", "G", "T")


@dataclass
class Runtime:
    cached: bool = True
    cache_dir: str | os.PathLike[str] | None = None
    cache_size: int | str = "10 GB"
    jobs: int | None = None
    workers: Standby = field(default_factory=Standby)
    watchers: list[Watcher] = field(default_factory=list)
    may_fit: bool = True  # if not, a base learner that has to be fitted raises `NeedsFits`

    @property
    def store(self) -> Store:
        home = self.cache_dir or os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("jupyter_stack")
        return Store(Path(home).expanduser().absolute(), _bytes(self.cache_size))

    def cores(self, jobs: int | None) -> int:
        available: int = joblib.cpu_count()
        return min(jobs or self.jobs or available, available)


@cache
def shared_runtime() -> Runtime:
    """The one that every `Stack` in this process uses."""
    return Runtime(workers=shared_standby(), watchers=shared_watchers)


def _bytes(size: int | str) -> int:
    if not (match := re.fullmatch(r"(\d+\.?\d*) ?([KMGT]?)B?", str(size).strip().upper())):
        raise StackError(f"cache_size takes a number of bytes, or text such as '10 GB', not {size!r}.")
    return int(float(match[1]) * 1000 ** _UNITS.index(match[2]))


def size_in_words(size: float) -> str:
    power = min((len(str(int(size))) - 1) // 3, len(_UNITS) - 1)
    return f"{size / 1000**power:.3g} {_UNITS[power]}B"
