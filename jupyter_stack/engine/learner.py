"""An estimator as it was when declared, with the code and globals that it reads."""

import uuid
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sklearn import get_config
from sklearn.frozen import FrozenEstimator

from jupyter_stack.data.digest import digest
from jupyter_stack.engine import shipping
from jupyter_stack.engine.fingerprint import SourceLines, fingerprint
from jupyter_stack.engine.origins import FOUNDATIONS, source_digest, version_of
from jupyter_stack.errors import StackError
from jupyter_stack.learners.anatomy import params_of, parts, settings_of, spine, task_of
from jupyter_stack.learners.copying import template
from jupyter_stack.learners.labels import reads_positive
from jupyter_stack.learners.libraries import library_of
from jupyter_stack.learners.needs import needs_of
from jupyter_stack.learners.stopping import stopping_of

_ONLY_FOR_SHOW = ("display", "print_changed_only")


@dataclass(frozen=True, eq=False)
class Learner:
    estimator: Any  # an unfitted copy, to look at
    pickled: bytes | None  # what is fitted. None if it can't leave this process: then `estimator` is
    digest: str
    task: str | None
    config: dict[str, Any]  # scikit-learn's
    packages: tuple[str, ...]
    has_user_code: bool
    reads_names: bool  # whether the names and index of its columns can change its result
    doubt: str | None = None  # why its fits can't be found again in the cache
    sources: SourceLines = field(default_factory=dict)
    may_follow_sets: bool = False  # whether the order of a set could decide its result

    @cached_property
    def frozen(self) -> bool:
        return any(isinstance(part, FrozenEstimator) for part in parts(self.estimator))

    @cached_property
    def reads_positive(self) -> bool:
        """Whether its result depends on which of two classes is the positive one."""
        return reads_positive(self.estimator)

    @cached_property
    def stops_early(self) -> bool:
        return stopping_of(self.estimator) is not None

    @cached_property
    def on_gpu(self) -> bool:
        return any(library_of(part).on_gpu(params_of(part)) for part in parts(self.estimator))

    @cached_property
    def grows_trees(self) -> bool:
        """Then more threads do speed it up."""
        return library_of(spine(self.estimator)[-1]).cost[2] > 0

    @cached_property
    def uses_threads(self) -> bool:
        """False if its result would depend on the number of threads."""
        settings = [{name: value} for name, value in settings_of(self.estimator)]
        libraries = [library_of(part) for part in parts(self.estimator)]
        return all(library.deterministic_threads(setting) for library in libraries for setting in [{}, *settings])


def declare(estimator: Any, label: str) -> Learner:
    """Take a snapshot of an estimator. `label` says which one it is, in messages."""
    task = task_of(label, estimator)
    try:
        copy = template(estimator)
        raw = needs_of(copy).encoding in ("raw", "text")
    except Exception as error:
        kind = "" if isinstance(error, StackError) else f"{type(error).__name__}: "
        raise StackError(f"{label} can't be copied: {kind}{error}") from error
    found = fingerprint(copy)
    doubt = str(found.doubt) if found.doubt else None
    pickled = None
    if found.doubt is None or found.doubt.travels:
        try:
            pickled = shipping.dumps(copy, found.modules)
        except Exception as error:
            doubt = doubt or f"it can't be pickled ({error})"
    config = {name: value for name, value in get_config().items() if name not in _ONLY_FOR_SHOW}
    versions = [version_of(package) for package in (*FOUNDATIONS, "sys")]
    identity = uuid.uuid4().hex if doubt else found.digest
    return Learner(
        estimator=copy,
        pickled=pickled,
        digest=digest(identity, config, versions, source_digest("data", "learners", "engine")),
        task=task,
        config=config,
        packages=tuple(sorted({*found.packages, *FOUNDATIONS, "sys"})),
        has_user_code=found.has_user_code,
        reads_names=raw or found.has_user_code,
        doubt=doubt,
        sources=found.sources,
        may_follow_sets=found.has_user_code and found.reach.has_sets and not found.reach.clock(),
    )
