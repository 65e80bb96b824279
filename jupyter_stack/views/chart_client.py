"""The kernel's end of the chart process. `%load_ext` imports this, so it imports nothing heavy.

The chart engine has a process of its own because it aborts when it can't have the memory that it wants.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

_SERVER_SCRIPT = Path(__file__).with_name("chart_server.py")
_PATIENCE = 60  # seconds for one chart
_REHEARSAL = json.dumps(
    {"data": {"values": [{"x": 1}]}, "mark": "bar", "encoding": {"x": {"field": "x", "type": "quantitative"}}}
)


class NotDrawn(Exception):
    """The message says why."""


class _Server:
    """One chart process. It is a bare interpreter rather than one of loky's, which would load NumPy."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", str(_SERVER_SCRIPT), *(path for path in sys.path if os.path.isabs(path))]
        pipe = subprocess.PIPE
        # Not in the user's folder: Windows won't rename or delete one that a process is in.
        self.process: Any = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=_SERVER_SCRIPT.anchor)
        self.log: deque[bytes] = deque(maxlen=200)
        self._listener = threading.Thread(target=self.log.extend, args=(self.process.stderr,), daemon=True)
        self._listener.start()

    def ask(self, spec: str) -> Any:
        """Its reply, or None if it has died."""
        try:
            self.process.stdin.write(f"{spec}\n".encode())
            self.process.stdin.flush()
            return json.loads(self.process.stdout.readline())
        except (OSError, ValueError):
            return None

    def close(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()
            self._listener.join()
        self.process.wait()

    def cause_of_death(self) -> str:
        lines = (line.decode(errors="replace").strip("# \r\n") for line in self.log)
        last_words = next((line for line in lines if "fatal" in line.lower()), f"exit code {self.process.returncode}")
        return f"the chart engine crashed ({last_words:.200}).{_address_limit()}"


def _address_limit() -> str:
    if sys.platform != "win32":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            return (
                f" It reserves far more address space than it uses, and this process is limited to "
                f"{limit / 2**30:.3g} GiB of that (`ulimit -v`). A limit on the memory in use would not stop it."
            )
    return ""


class ChartClient:
    """Keeps a chart process warm, and replaces it if it dies."""

    def __init__(self) -> None:
        self.server: _Server | None = None
        # One thread does all the talking, so an interrupt can't leave a reply to be taken for the next chart's.
        self._talker = ThreadPoolExecutor(1, "jupyter_stack charts")
        atexit.register(self.close)

    def warm_up(self) -> None:
        """Start in the background. Whatever fails here fails again in a real drawing, where the user can be told."""
        if self.server is None:
            with suppress(RuntimeError):
                self._talker.submit(self._ask, _REHEARSAL)

    def draw(self, spec: str) -> tuple[str, int]:
        """A PNG as a data URI, and its width in points."""
        try:
            reply = self._talker.submit(self._ask, spec).result(_PATIENCE)
        except TimeoutError:
            if server := self.server:
                self.server = None
                server.process.kill()
            raise NotDrawn(f"the chart engine gave no answer in {_PATIENCE} s.") from None
        except (OSError, RuntimeError) as error:  # no room for another process or thread
            raise NotDrawn(f"the chart engine could not be started ({error}).") from None
        if "error" in reply:
            raise NotDrawn(f"the chart engine failed ({' '.join(reply['error'].split()):.300}).")
        return reply["uri"], reply["width"]

    def _ask(self, spec: str) -> Any:
        is_new = self.server is None
        self.server = server = self.server or _Server()
        if (reply := server.ask(spec)) is not None:
            return reply
        was_given_up, self.server = self.server is None, None
        server.close()
        if is_new or was_given_up:
            raise NotDrawn(server.cause_of_death())
        return self._ask(spec)  # it may have died while idle, which is no fault of this chart

    def close(self) -> None:
        server, self.server = self.server, None
        if server:
            server.close()


def shared_chart_client() -> ChartClient:
    return _client_of(os.getpid())


@cache
def _client_of(process: int) -> ChartClient:
    """A fork needs its own: it has its parent's pipes, and none of its threads."""
    return ChartClient()
