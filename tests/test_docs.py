"""The manual's examples and the notebooks run, and its tables agree with the definitions."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from jupyter_stack import Stack
from jupyter_stack.ensemble.metalearners import METALEARNERS
from jupyter_stack.ensemble.metrics import METRICS
from jupyter_stack.notebook.header import COMMANDS
from jupyter_stack.options import CELL_OPTIONS, OPTIONS, flag

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def text(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8").replace("\\|", "|")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_a_pages_examples_run(page, shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in examples(page):
        assert shell.run_cell(example).success, example


def test_every_option_command_metric_metalearner_and_member_is_in_the_manual():
    rows = [f"| `{flag(name)} {one.metavar}` | {one.help} |" for name, one in (OPTIONS | CELL_OPTIONS).items()]
    assert re.findall(r"^\| `--.*", text("magics.md"), re.MULTILINE) == rows
    assert [name for name, command in COMMANDS.items() if command.about not in text("magics.md")] == []
    assert [name for name in METRICS if f"`{name}`" not in text("magics.md")] == []
    assert [name for name in METALEARNERS if f"`{name}`" not in text("method.md")] == []
    assert [name for name in vars(Stack) if name[0] != "_" and f"`{name}" not in text("python.md")] == []


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_is_committed_with_its_output(path, tmp_path):
    def verdicts(notebook):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        assert not [output for output in outputs if output.get("name") == "stderr"]
        reports = [output.data["text/plain"] for output in outputs if "text/html" in output.get("data", {})]
        return [report.startswith("The ensemble beats") for report in reports]

    notebook = nbformat.read(path, 4)
    committed = verdicts(notebook)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert committed
    assert verdicts(notebook) == committed
