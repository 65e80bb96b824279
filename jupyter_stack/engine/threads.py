"""Native libraries' threads, and our own for chunks of rows."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

_MOST_THREADS = 16


def on_threads(chunk: Callable[[slice], Any], slices: list[slice]) -> list[Any]:
    if len(slices) == 1:
        return [chunk(slices[0])]
    # scikit-learn changes the warning filters and puts them back, which threads can interleave.
    with warnings.catch_warnings(), ThreadPoolExecutor(min(joblib.cpu_count(), _MOST_THREADS)) as pool:
        return list(pool.map(chunk, slices))


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> tuple[Any, Any, Any]:
    """All of them, BLAS's and OpenMP's. Finding them is slow, and there are new ones only after an import."""
    found = ThreadpoolController()
    return found, found.select(user_api="blas"), found.select(user_api="openmp")


def thread_limit(threads: int) -> Any:
    return _thread_pools(len(sys.modules))[0].limit(limits=threads)


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def one_thread() -> Iterator[None]:
    """OpenMP's limit is each thread's own. BLAS's is the process's, so the last thread out restores it."""
    _, blas, openmp = _thread_pools(len(sys.modules))
    with _blas_lock:
        _blas_limits.append(None if _blas_limits else blas.limit(limits=1))
    try:
        with openmp.limit(limits=1):
            yield
    finally:
        with _blas_lock:
            if (limit := _blas_limits.pop()) is not None:
                limit.restore_original_limits()
