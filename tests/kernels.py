"""A real kernel, spoken to as a front end does."""

import ast
import time
from dataclasses import dataclass

import psutil
import pytest
from jupyter_client.manager import start_new_kernel


@dataclass
class Reply:
    status: str
    outputs: list

    def of(self, *kinds):
        return [message["content"] for message in self.outputs if message["msg_type"] in kinds]

    @property
    def error(self):
        return "\n".join(line for content in self.of("error") for line in content["traceback"])


class Kernel:
    def __init__(self, folder):
        self.manager, self.client = start_new_kernel(cwd=str(folder), startup_timeout=120)
        self.process = psutil.Process(self.manager.provisioner.pid)

    def send(self, code, cell=None, deleted=()):
        """As JupyterLab does; or, with `deleted=None`, as a front end that never reports deletions."""
        metadata = {"cellId": cell} | ({} if deleted is None else {"deletedCells": list(deleted)})
        content = {"code": code, "silent": False, "store_history": True, "stop_on_error": False}
        message = self.client.session.msg("execute_request", content, metadata=metadata if cell else {})
        self.client.shell_channel.send(message)
        return message["header"]["msg_id"]

    def wait(self, request):
        outputs = []
        while True:
            message = self.client.get_iopub_msg(timeout=180)
            if message["parent_header"].get("msg_id") == request:
                if message["content"].get("execution_state") == "idle":
                    break
                outputs.append(message)
        while (reply := self.client.get_shell_msg(timeout=60))["parent_header"]["msg_id"] != request:
            pass
        return Reply(reply["content"]["status"], outputs)

    def attempt(self, code, cell=None, deleted=()):
        return self.wait(self.send(code, cell, deleted))

    def run(self, code, cell=None, deleted=()):
        reply = self.attempt(code, cell, deleted)
        assert reply.status == "ok", reply.error
        return reply

    def value(self, expression):
        return ast.literal_eval("".join(one["text"] for one in self.run(f"print(repr({expression}))").of("stream")))

    def counts(self):
        return self.value("(stack.last_run.fitted, stack.last_run.cached)")

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """Starts kernels that have run some code, with their own folders for work and temporary files."""
    started = []
    for name in ("work", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))

    def start(code=""):
        started.append(Kernel(tmp_path / "work"))
        started[-1].run(f"%load_ext jupyter_stack\n{code}")
        return started[-1]

    yield start
    for kernel in started:
        kernel.close()


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
