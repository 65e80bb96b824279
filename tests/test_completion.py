import subprocess
import sys
from types import SimpleNamespace

import polars as pl
import pytest
from IPython.core.completer import provisionalcompleter
from sklearn.naive_bayes import GaussianNB

from jupyter_stack import Stack
from jupyter_stack.notebook import completion
from jupyter_stack.notebook.header import COMMANDS


@pytest.fixture
def completed(shell, credit):
    """What the text could become, as a front end would make it. `|` is the cursor."""
    train = credit.rename(columns={"Income": "Monthly income"})
    shell.user_ns |= {
        "train": train,
        "trailer": "text",
        "polar": pl.DataFrame({"height": [1, 2], "kind": ["tall", "short"]}),
        "wanted": ["Age"],
        "stack": Stack(train, target="Status", folds=2).add({"bayes": GaussianNB(), "bayes 2": GaussianNB()}),
        "other": Stack(train, target="Status", folds=2).add(own=GaussianNB()),
    }

    def complete(text):
        cursor = text.find("|") if "|" in text else len(text)
        text = text.replace("|", "")
        with provisionalcompleter():
            found = shell.Completer.completions(text, cursor)
            return [text[: one.start] + one.text + text[one.end :] for one in found]

    return complete


CASES = {
    "%stack ex": ["%stack explore"],
    "%stack cache c": ["%stack cache clear"],
    "%stack audit --": ["%stack audit --folds", "%stack audit --name"],
    "%stack --name o": ["%stack --name other"],
    "%stack drop ": ["%stack drop bayes", '%stack drop "bayes 2"'],
    "%stack drop bayes b": ['%stack drop bayes "bayes 2"'],
    "%stack drop | --name other": ["%stack drop own --name other"],
    "%stack set --meta g": ["%stack set --meta glm", "%stack set --meta gbm", "%stack set --meta greedy"],
    "%stack set --metric=log": ["%stack set --metric=logloss"],
    "%stack set --threshold ": ["%stack set --threshold best"],
    "%stack set --positive ": ["%stack set --positive bad", "%stack set --positive good"],
    "%%stack tra": ["%%stack train"],
    "%%stack train --fold": ["%%stack train --folds", "%%stack train --fold-column"],
    "%%stack train --folds 3 --fold": ["%%stack train --folds 3 --fold-column"],
    "%%stack train --target st": ["%%stack train --target Status"],
    "%%stack train --drop Age Mo": ['%%stack train --drop Age "Monthly income"'],
    '%%stack train --drop "Monthly i': ['%%stack train --drop "Monthly income"'],
    '%%stack train --drop "Monthly income" M': ['%%stack train --drop "Monthly income" Marital'],
    "%%stack train --drop @w": ["%%stack train --drop @wanted"],
    "%%stack train --assign s": ["%%stack train --assign stratified"],
    "%%stack train --test p": ["%%stack train --test polar"],
    "%%stack train --target Status --positive b": ["%%stack train --target Status --positive bad"],
    "%%stack polar --target kind --positive t": ["%%stack polar --target kind --positive tall"],
    "%%stack --use Sen|\nx = 1": ["%%stack --use Seniority\nx = 1"],
    "%%stack --level 2 --use ba": ["%%stack --level 2 --use bayes", '%%stack --level 2 --use "bayes 2"'],
}


def test_completions(completed):
    assert {text: completed(text) for text in CASES} == CASES
    assert completed("%stack ") == [f"%stack {command}" for command in COMMANDS]


def test_a_completed_line_runs(completed, shell):
    [line] = completed("%stack set --drop Mon")
    shell.run(line)
    assert "Monthly income" not in shell.user_ns["stack"]._result.problem.data.features.names


def test_files_and_the_body_are_left_to_ipython(completed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "findings.html").touch()
    assert "%stack report findings.html" in completed("%stack report findi")
    assert "%%stack train\nx = trailer" in completed("%%stack train\nx = trail")


@pytest.mark.parametrize("line", ["%stack nonsense ", "%%stack nothing --target ", "%%stack --what ", '%%stack "a"b '])
def test_a_line_that_makes_no_sense_has_no_completions(line):
    assert completion.complete(line, "", {})[1] == {}


def test_reloading_adds_no_second_completer(shell):
    before = len(shell.Completer.custom_matchers)
    shell.run("%reload_ext jupyter_stack")
    assert len(shell.Completer.custom_matchers) == before == 1


def test_an_ipython_without_matchers_completes_through_a_hook(completed, shell, monkeypatch):
    shell.Completer.custom_matchers.clear()
    shell.Completer.use_jedi = False  # a hook can't keep its suggestions out
    monkeypatch.setattr(completion, "completer", SimpleNamespace())
    completion.register(shell)
    assert completed("%stack set --me") == [f"%stack set --{name}" for name in ("meta", "meta-folds", "metric")]
    assert completed('%%stack train --drop "Monthly i') == ['%%stack train --drop "Monthly income"']


def test_completion_imports_nothing_slow():
    code = "import sys, jupyter_stack.notebook.completion; print(*{'pandas', 'sklearn', 'altair'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
