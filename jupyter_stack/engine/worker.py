"""What runs in a worker process. It imports little, so that a worker can be stopped while it starts."""

import gc
import os
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any

import psutil
from joblib.externals.loky import process_executor

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_parcel_paths: list[str] = []  # the latest job's, which a kernel that is killed can't remove


def start(kernel: int) -> None:
    # Jupyter interrupts the whole process group, and it is for the kernel to decide which workers stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with open(os.devnull, "w") as nowhere:  # native code logs straight to these
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    # CatBoost imports IPython and ipywidgets for its plots, and does without them if it can't.
    sys.modules["catboost.widget"] = None  # type: ignore[assignment]
    # loky takes growth of 300 MB for a leak: it would replace the worker after a large fit, and warn the user.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    threading.Thread(target=_follow, args=(kernel, os.getppid()), daemon=True).start()


def _follow(kernel: int, parent: int) -> None:
    """Exit when the kernel does, however that happens."""
    while os.getppid() == parent and psutil.pid_exists(kernel):
        time.sleep(0.2)
    if store := sys.modules.get("jupyter_stack.engine.store"):
        store.writing.acquire(timeout=5)
    for path in _parcel_paths:
        with suppress(OSError):
            os.unlink(path)
    os._exit(1)


def rehearse(packages: list[str]) -> None:
    gc.disable()  # imports make many objects and no garbage
    try:
        for package in ("jupyter_stack.engine.perform", *packages):
            __import__(package)
    finally:
        gc.freeze()
        gc.enable()


def work(order: Any, data: Any, ask: Any, surroundings: tuple[str, list[str], dict[str, str]]) -> Any:
    from jupyter_stack.engine import origins, parcels, perform

    _parcel_paths[:] = [one.path for one in (data, ask) if isinstance(one, parcels.Parcel)]
    folder, sys.path[:], variables = surroundings
    os.chdir(folder)
    for name in (os.environ.keys() | variables.keys()) - set(THREAD_VARIABLES):
        if name not in variables:
            del os.environ[name]
        elif os.environ.get(name) != variables[name]:
            os.environ[name] = variables[name]
    before = set(sys.modules)
    try:
        return perform.perform(order, parcels.opened(data), parcels.opened(ask))
    finally:
        os.chdir(tempfile.gettempdir())  # Windows won't rename or delete a folder that a process is in
        for name in set(sys.modules) - before if order.has_user_code else ():
            if getattr(sys.modules[name], "__file__", None) and origins.is_users(sys.modules[name]):
                del sys.modules[name]  # the user may edit it before the next job
