"""A real JupyterLab or Notebook server on loopback, and Chromium to drive it.

from browser import chromium, lab_server, open_notebook  # the fixtures

def test_something(open_notebook):
    notebook = open_notebook(["%load_ext jupyter_stack", "1 + 1"])
    notebook.run_all()
    expect(notebook.output(1)).to_have_text("2")
"""

import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 120  # seconds: it only matters when something is wrong, or the machine is busy
_FLAGS = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
_APPS = {"lab": ("jupyterlab", "LabApp"), "notebook": ("notebook", "JupyterNotebookApp")}
_SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/docmanager-extension:plugin": {"autosave": False},
}
_PANEL = "jupyterapp.shell.currentWidget"


def chromium_path():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@contextmanager
def launched():
    """Chromium, headless."""
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        flags = [f"--{flag}" for flag in _FLAGS.split()]
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=flags)
        yield browser
        browser.close()


@dataclass(frozen=True)
class Server:
    app: str
    url: str
    token: str
    home: Path

    @property
    def root(self):
        """The folder of its notebooks."""
        return self.home / "notebooks"

    @property
    def cache(self):
        return self.home / "cache"

    def write(self, cells, name=None):
        """Save a notebook of code cells, given as text or as nbformat's, and return its name."""
        name = name or f"{uuid.uuid4().hex[:8]}.ipynb"
        cells = [nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), self.root / name)
        return name


@contextmanager
def serving(home, app="lab", disabled=()):
    """A server whose settings, workspaces, trust and cache are all under `home`."""
    module, configurable = _APPS[app]
    token = uuid.uuid4().hex
    folders = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_PATH": "path",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
        "JUPYTER_STACK_CACHE": "cache",
    }
    for folder in ("notebooks", "config/labconfig", "runtime"):
        (home / folder).mkdir(parents=True, exist_ok=True)
    # An editable install has a copy of the bundle from when it was made. This one goes ahead of it.
    shutil.copytree(Path(__file__).parents[1] / "labextension/dist", home / "path/labextensions/jupyter_stack")
    page_config = {"disabledExtensions": dict.fromkeys(disabled, True)}
    (home / "config/labconfig/page_config.json").write_text(json.dumps(page_config))
    for plugin, values in _SETTINGS.items():
        file = home / "settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    command = [
        *(sys.executable, "-m", module, "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        f"--IdentityProvider.token={token}",
        f"--ServerApp.root_dir={home / 'notebooks'}",
        f"--{configurable}.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",  # the default one asks a package index
        "--LabApp.news_url=None",
    ]
    environment = os.environ | {variable: str(home / folder) for variable, folder in folders.items()}
    with open(home / "server.log", "w") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, stdin=subprocess.DEVNULL)
    try:
        yield Server(app, _address(process, home), token, home)
    finally:
        _stop(process)


def _address(process, home):
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        for file in (home / "runtime").glob("jpserver-*.json"):
            if (text := file.read_text()).endswith("}") and "is running at" in (home / "server.log").read_text():
                return f"http://127.0.0.1:{json.loads(text)['port']}"
        time.sleep(0.1)
    raise RuntimeError(f"The server did not start:\n{(home / 'server.log').read_text()}")


def _stop(process):
    if process.poll() is not None:
        return
    family = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    try:
        process.wait(20)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    for child in family:
        if child.is_running():
            child.kill()


class Notebook:
    """A browser tab that shows a notebook. The methods act on whichever notebook is in front."""

    def __init__(self, browser, server, name, width=1400, height=1000):
        self.server, self.name = server, name
        self.page = browser.new_page(viewport={"width": width, "height": height})
        self.page.set_default_timeout(PATIENCE * 1000)
        self.errors = []  # from the console, with the address of the script that logged each
        self.page.on("pageerror", lambda error: self.errors.append(f"{error.message} {error.stack}"))
        self.page.on("console", self._logged)
        self.page.on("dialog", lambda dialog: dialog.accept())  # "leave this page?"
        place = f"lab/workspaces/{uuid.uuid4().hex}/tree" if server.app == "lab" else "notebooks"
        self.page.goto(f"{server.url}/{place}/{name}?token={server.token}")
        self.wait_until_ready(name)

    def _logged(self, message):
        if message.type == "error":
            self.errors.append(f"{message.text} {message.location.get('url', '')}")

    def wait_until_ready(self, name):
        self.page.wait_for_function(
            f"""name => {{
                const panel = window.jupyterapp && {_PANEL};
                return panel?.context?.path === name && panel.context.isReady && panel.isRevealed
                    && panel.sessionContext.session?.kernel?.connectionStatus === 'connected'
                    && !document.querySelector('#jupyterlab-splash');
            }}""",
            arg=name,
        )
        self.page.evaluate(f"async () => {{ await {_PANEL}.sessionContext.session.kernel.info; }}")

    def command(self, name, wait=True, **arguments):
        """Run one of Lab's commands. Don't wait for one that opens a dialog."""
        call = "jupyterapp.commands.execute(name, args)"
        self.page.evaluate(f"async ([name, args]) => {{ {'await' if wait else 'void'} {call}; }}", [name, arguments])

    def open(self, name):
        """Bring another notebook to the front, in the same tab."""
        self.command("docmanager:open", path=name)
        self.wait_until_ready(name)

    def select(self, index):
        self.page.evaluate(
            f"i => {{ const cells = {_PANEL}.content; cells.deselectAll(); cells.activeCellIndex = i; }}", index
        )

    def run(self, index, wait=True):
        self.select(index)
        self.command("notebook:run-cell", wait)

    def run_all(self):
        self.command("notebook:run-all-cells")

    def cell(self, index):
        """The cell's element, scrolled into view: Lab doesn't keep distant cells in the page."""
        self.page.wait_for_function(
            f"""i => {{
                const cells = {_PANEL}.content, {{ top, height }} = cells.widgets[i].node.getBoundingClientRect();
                if (height > 0 && top >= 0 && top < innerHeight - 200) return true;
                cells.scrollToItem(i, 'start').catch(() => {{}});
                return height > 0 && top >= 0 && top < innerHeight - 40;
            }}""",
            arg=index,
            polling=200,
        )
        panel = self.page.evaluate(f"{_PANEL}.id")
        return self.page.locator(f'[id="{panel}"] .jp-Cell[data-windowed-list-index="{index}"]')

    def output(self, index):
        return self.cell(index).locator(".jp-OutputArea-output")

    def sources(self):
        return self.page.evaluate(f"{_PANEL}.content.widgets.map(cell => cell.model.sharedModel.getSource())")

    def evaluate(self, expression):
        """The repr of a Python expression in the kernel."""
        reply = self.page.evaluate(
            f"""async value => (await {_PANEL}.sessionContext.session.kernel.requestExecute(
                {{ code: '', silent: true, user_expressions: {{ value }} }}).done).content.user_expressions.value""",
            expression,
        )
        assert reply["status"] == "ok", reply
        return reply["data"]["text/plain"]

    def save(self):
        """Save the notebook in front, and return what the file holds."""
        path = self.page.evaluate(f"async () => {{ await {_PANEL}.context.save(); return {_PANEL}.context.path; }}")
        return nbformat.read(self.server.root / path, 4)

    def restart(self):
        self.page.evaluate(f"async () => {{ await {_PANEL}.sessionContext.restartKernel(); }}")

    def reload(self):
        self.page.reload()
        self.wait_until_ready(self.name)

    def set_theme(self, theme):
        """Light or Dark. It is a setting, so it stays for the server's later tabs."""
        self.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        expect(self.page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {theme}")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def close(self):
        """Close the tab, and end the server's kernels."""
        requests, headers = self.page.context.request, {"Authorization": f"token {self.server.token}"}
        for session in requests.get(f"{self.server.url}/api/sessions", headers=headers).json():
            requests.delete(f"{self.server.url}/api/sessions/{session['id']}", headers=headers)
        self.page.close()


# Module scope: Playwright's event loop must be gone before other modules' tests start their own.
@pytest.fixture(scope="module")
def chromium():
    if chromium_path() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Browser tests need chromium on PATH.")
    with launched() as browser:
        yield browser


@pytest.fixture(scope="module")
def lab_server(chromium, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture
def open_notebook(chromium, lab_server):
    """Opens a new notebook of the given cells in JupyterLab, with its kernel ready."""
    with ExitStack() as tabs:

        def opened(cells):
            notebook = Notebook(chromium, lab_server, lab_server.write(cells))
            tabs.callback(notebook.close)
            return notebook

        yield opened
