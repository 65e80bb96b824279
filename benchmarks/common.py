"""What the benchmarks share: a clock, a real kernel with an empty cache, and the printed line."""

import os
import tempfile
import time
from contextlib import contextmanager
from functools import partial

from jupyter_client.manager import start_new_kernel


def timed(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def report(what, value, *, most=None, least=None, unit="x", detail=""):
    target = verdict = ""
    if most is not None or least is not None:
        target = f"target {'<=' if least is None else '>='} {most if least is None else least:g}{unit}"
        verdict = "ok" if (value <= most if least is None else value >= least) else "MISS"
    print(f"{what:<64} {value:7.2f}{unit:<3} {target:<18} {verdict:<4} {detail}", flush=True)


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["JUPYTER_STACK_CACHE"] = folder
        yield folder


@contextmanager
def kernel(setup):
    """A new kernel that has run `setup`. It is a function that runs a cell and returns its seconds."""
    manager, client = start_new_kernel(extra_arguments=["--log-level=ERROR"])

    make = client.session.msg

    def run(code, cell=None):
        # jupyter_client has no argument for a request's metadata.
        client.session.msg = partial(make, metadata={"cellId": cell, "deletedCells": []} if cell else {})
        started = time.perf_counter()
        reply = client.execute_interactive(code, output_hook=lambda message: None)["content"]
        if reply["status"] != "ok":
            raise RuntimeError("\n".join(reply["traceback"]))
        return time.perf_counter() - started

    run.interrupt, run.client = manager.interrupt_kernel, client
    try:
        run(setup)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
