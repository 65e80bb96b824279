"""The same stack wherever its code runs. JupyterLab and Notebook 7 are in test_lab.py."""

import subprocess
import sys

import nbformat
import pytest

SETUP = """
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB
class Mine(GaussianNB): pass  # the user's own code, so it is fitted on a worker
X, y = load_iris(return_X_y=True)
"""
CELLS = ["%load_ext jupyter_stack", SETUP, "%%stack X y\nmine = Mine()\nsmooth = GaussianNB(var_smoothing=1)"]
VERDICT = "its best learner, mine"


def run(folder, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=True, timeout=300)


def test_a_script_needs_no_main_guard(tmp_path):
    use = "from jupyter_stack import Stack\nprint(Stack(X, y).add(mine=Mine(), smooth=GaussianNB(var_smoothing=1)))"
    (tmp_path / "script.py").write_text(SETUP + use)
    done = run(tmp_path, "script.py")
    assert (done.stdout.count(VERDICT), done.stderr) == (1, "")


def test_terminal_ipython_prints_text(tmp_path):
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS))), tmp_path / "in.ipynb")
    printed = run(tmp_path, "-m", "IPython", "-c", "%run in.ipynb").stdout
    assert VERDICT in printed
    assert "<" not in printed


@pytest.mark.parametrize(
    "command",
    [
        ("nbconvert", "--execute", "--to", "notebook", "--output", "out.ipynb", "in.ipynb"),
        ("papermill", "--kernel", "python3", "--language", "python", "in.ipynb", "out.ipynb"),
    ],
    ids=lambda command: command[0],
)
def test_a_batch_run_stores_one_finished_output(command, tmp_path):
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS))), tmp_path / "in.ipynb")
    run(tmp_path, "-m", *command)
    [output] = nbformat.read(tmp_path / "out.ipynb", 4).cells[-1].outputs
    assert VERDICT in output.data["text/html"]
    assert "<progress" not in output.data["text/html"]


def test_autoreload_brings_in_an_edited_learner_and_leaves_the_others_cached(kernels, tmp_path):
    module = tmp_path / "work" / "guess.py"
    source = (
        "from sklearn.dummy import DummyRegressor\nclass Guess(DummyRegressor):\n    def predict(self, X): return {}"
    )
    module.write_text(source.format("X[:, 0]"))
    kernel = kernels(f"%load_ext autoreload\n%autoreload 2\nfrom guess import Guess\n{SETUP}")
    cell = "%%stack X y\nfrom sklearn.linear_model import Ridge\nridge = Ridge()\nguess = Guess()"
    kernel.run(cell)
    module.write_text(source.format("X[:, 2] / 2"))
    kernel.run(cell)
    assert kernel.counts() == (5, 5)
    assert kernel.value("bool((stack.level_one.guess == X[:, 2] / 2).all())")
