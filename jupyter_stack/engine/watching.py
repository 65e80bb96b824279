"""Hearing what running code reads: through Python's audit events, and by wrapping what raises none."""

import os
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial, wraps
from importlib import import_module
from types import FrameType
from typing import Any

import numpy as np

from jupyter_stack.engine.files import ABSENT, UNWATCHED, Reads, finding
from jupyter_stack.engine.origins import is_library_code, is_library_file, is_users
from jupyter_stack.engine.worker import THREAD_VARIABLES

_SYSTEM = ("/proc/", "/sys/", "/usr/lib/", "/usr/share/")
_OF_STATUS = ("presence", "size", "modified")
_OF_PATHS = ("content", "listing", *_OF_STATUS)
# What these read decides no result: where modules are, source lines to show, how many cores, what to delete.
_HOUSEKEEPING = (
    "importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "zipimport", "linecache", "inspect", "logging",
    "warnings", "tempfile", "threadpoolctl", "joblib.externals", "multiprocessing", "subprocess", "platform", "ctypes",
    "tqdm", "numba", "IPython", "ipykernel", "shutil.rmtree", "shutil._rmtree",
)  # fmt: skip
_OUT_OF_SIGHT = {
    "socket.connect": "the network",
    "socket.sendto": "the network",
    "urllib.Request": "the network",
    "sqlite3.connect": "a database",
}
# The methods that hand a path to a booster's native code.
_BOOSTERS_READERS = {
    "xgboost": ("Booster.load_model", "DMatrix.__init__"),
    "lightgbm": ("Booster.__init__", "Dataset.__init__", "basic._InnerPredictor.from_model_file"),
    "catboost": ("CatBoost.load_model", "Pool.__init__"),
}

_watches: list["_Watch"] = []
_wrapping = threading.Lock()
_unwrap = ExitStack()
_busy = threading.local()


class _Watch:
    def __init__(self) -> None:
        self.reads: Reads = {}
        self.written: set[str] = set()
        self.replaced: set[str] = set()  # what is read of these, the code wrote itself
        self.bystanders = set(threading.enumerate()) - {threading.current_thread()}

    def read(self, kind: str, subject: str = "") -> None:
        if (key := f"{kind}:{subject}") in self.reads or _is_housekeeping(sys._getframe()):
            return
        if kind in _OF_PATHS:
            path = os.path.abspath(subject)
            if path.startswith(_SYSTEM) or subject == os.devnull or is_library_file(path):
                return
            # A file that is made only if it is missing is what later fits will read.
            if path in self.replaced and not (kind == "content" and f"presence:{subject}" in self.reads):
                return
        self.reads[key] = finding(kind, subject)

    def opened(self, path: str, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_RDWR):
            self.written.add(os.path.abspath(path))
        if flags & (os.O_TRUNC | os.O_EXCL):
            self.replaced.add(os.path.abspath(path))
        elif flags & os.O_WRONLY or os.path.isdir(path):
            pass
        elif os.path.isfile(path) or not os.path.exists(path):
            self.read("content", path)
        elif path != os.devnull:
            self.read(UNWATCHED, f"the device or pipe {path}")

    def inputs(self) -> Reads:
        """Without logs, whose status is tested only to start them, and scratch files, which are gone."""
        kept = {}
        for key, found in self.reads.items():
            kind, subject = key.split(":", 1)
            is_log = kind in _OF_STATUS and os.path.abspath(subject) in self.written
            is_scratch = kind in _OF_PATHS and found != ABSENT and not os.path.lexists(subject)
            if not (is_log or is_scratch):
                kept[key] = found
        return kept


def _is_housekeeping(frame: FrameType | None) -> bool:
    while frame and is_library_code(frame.f_code):
        if f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}".startswith(_HOUSEKEEPING):
            return True
        frame = frame.f_back
    return False


def _tell(hear: Callable[..., None], *arguments: Any) -> None:
    if not _watches or getattr(_busy, "hearing", False):
        return
    _busy.hearing = True  # hearing reads files too
    try:
        for watch in tuple(_watches):
            if threading.current_thread() not in watch.bystanders:
                with suppress(OSError, TypeError, ValueError):  # a bad argument is for the call itself to refuse
                    hear(watch, *arguments)
    finally:
        _busy.hearing = False


def _hear_event(watch: _Watch, event: str, arguments: tuple[Any, ...]) -> None:
    match event:
        case "open":
            watch.opened(os.fsdecode(arguments[0]), arguments[2])
        case "os.listdir" | "os.scandir":
            watch.read("listing", os.fsdecode(arguments[0] or "."))
        case "os.mkdir":
            watch.written.add(os.path.abspath(os.fsdecode(arguments[0])))
        case "pickle.find_class":
            if arguments[0] in sys.modules and is_users(sys.modules[arguments[0]]):
                watch.read(UNWATCHED, f"the code of {arguments[0]} through a pickle")
        case _ if arguments[0] != ":memory:":
            watch.read(UNWATCHED, _OUT_OF_SIGHT[event])


@cache
def _listen() -> None:
    events = {"open", "os.listdir", "os.scandir", "os.mkdir", "pickle.find_class", *_OUT_OF_SIGHT}
    sys.addaudithook(lambda event, arguments: _tell(_hear_event, event, arguments) if event in events else None)


def _hear_status(kind: str, watch: _Watch, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    if keywords.get("dir_fd") is None:
        watch.read(kind, os.fsdecode([*arguments, *keywords.values()][0]))


def _hear_variable(watch: _Watch, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    if (name := os.fsdecode(arguments[1])) not in THREAD_VARIABLES:  # a worker has its own
        watch.read("variable", name)


def _hear_paths(watch: _Watch, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    for value in (*arguments, *keywords.values()):
        # XGBoost takes a file's format after a question mark.
        if isinstance(value, str | os.PathLike) and os.path.isfile(path := os.fsdecode(value).partition("?")[0]):
            watch.read("content", path)


def _hear_seed(watch: _Watch, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    caller = sys._getframe(3)  # above `_tell` and the wrapper. Libraries make generators that they never draw from.
    if all(value is None for value in (*arguments, *keywords.values())) and not is_library_code(caller.f_code):
        watch.read(UNWATCHED, "the system's entropy, by `default_rng` with no seed")


def _silent_readers(packages: Collection[str]) -> Iterator[tuple[Any, str, Callable[..., None]]]:
    """Each function that raises no audit event: what it belongs to, its name, and how to hear it."""
    presence = partial(_hear_status, "presence")
    yield from ((os, name, presence) for name in ("stat", "lstat", "access"))
    # On Windows these are native, and don't call `os.stat`.
    yield from ((os.path, name, presence) for name in ("exists", "lexists", "isfile", "isdir", "islink"))
    yield os.path, "getsize", partial(_hear_status, "size")
    yield os.path, "getmtime", partial(_hear_status, "modified")
    yield os, "getcwd", lambda watch, *_: watch.read("folder")
    yield type(os.environ), "__getitem__", _hear_variable
    yield type(os.environ), "__iter__", lambda watch, *_: watch.read("variables")
    yield np.random, "default_rng", _hear_seed
    for package, methods in _BOOSTERS_READERS.items():
        for method in methods if package in packages or package in sys.modules else ():
            *path, name = method.split(".")
            owner = import_module(package)
            with suppress(AttributeError):
                for step in path:
                    owner = getattr(owner, step)
                yield owner, name, _hear_paths


def _heard(function: Any, hear: Callable[..., None]) -> Any:
    if isinstance(function, classmethod):
        return classmethod(_heard(function.__func__, hear))

    @wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        _tell(hear, arguments, keywords)
        return function(*arguments, **keywords)

    return wrapper


@contextmanager
def recording(reads: Reads, packages: Collection[str] = ()) -> Iterator[None]:
    """Add to `reads` what this thread finds, and the threads that it starts. The code may import `packages`."""
    _listen()
    watch = _Watch()
    with _wrapping:  # watches may nest, or overlap on several threads: the first wraps, and the last unwraps
        for owner, name, hear in () if _watches else list(_silent_readers(packages)):
            if original := vars(owner).get(name):
                _unwrap.callback(setattr, owner, name, original)
                setattr(owner, name, _heard(original, hear))
        _watches.append(watch)
    try:
        yield
    finally:
        with _wrapping:
            _watches.remove(watch)
            if not _watches:
                _unwrap.close()
        reads.update(watch.inputs())
