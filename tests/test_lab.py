"""The lab extension, in a browser, on a real server and kernel."""

import re
from contextlib import closing

import nbformat
import pytest
from browser import Notebook, chromium, lab_server, open_notebook, serving  # noqa: F401
from playwright.sync_api import expect

from jupyter_stack.notebook.comm import MIME_TYPE

MARKUP = """<img src=x onerror="console.error('ran')">"""
TARGET = """it's "<b>y</b>\""""
SETUP = f"""\
%load_ext jupyter_stack
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

X, y = make_classification(120, 4, flip_y=0.2, random_state=0)
train = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
odd = train.rename(columns={{"y": {TARGET!r}}})"""
STACK = """\
%%stack train --target y --folds 3 --jobs 1
linear = LogisticRegression()
bayes = GaussianNB()
tree = DecisionTreeClassifier(max_depth=2)"""
WIDGETS = "sum(one.target_name == 'jupyter.widget' for one in __import__('comm').get_comm_manager().comms.values())"
# Lab's and Notebook's own, which they log without this extension too.
NOT_OURS = re.compile(r"reading 'schema'|restore the debugger state|Comm not found for comm id [0-9a-f]{8}-")

# Notes every frame in which an output is blank or says that a widget is missing, and where the last cell is.
WATCH = """() => {
    window.seen = { faults: [], places: [] };
    const look = () => {
        for (const output of document.querySelectorAll('.jp-StackOutput')) {
            if (output.checkVisibility({ contentVisibilityAuto: true }) && !/ensemble/.test(output.innerText))
                seen.faults.push(output.innerText);
            const place = Math.round([...document.querySelectorAll('.jp-Cell')].at(-1).getBoundingClientRect().top);
            if (seen.places.at(-1) !== place) seen.places.push(place);
        }
        requestAnimationFrame(look);
    };
    look();
}"""


@pytest.fixture
def opened(open_notebook):  # noqa: F811
    """`open_notebook`, and at the end a check of the console."""
    notebooks = []
    yield lambda cells: notebooks.append(open_notebook(cells)) or notebooks[-1]
    assert [error for notebook in notebooks for error in errors_of(notebook)] == []


def errors_of(notebook):
    return [error for error in notebook.errors if not NOT_OURS.search(error)]


def live(notebook, index):
    output = notebook.output(index).and_(notebook.page.locator(".jp-StackOutput"))
    expect(output).to_have_attribute("data-state", "live")
    return output.locator(".jupyter-stack-dashboard")


def expect_static(notebook, index):
    expect(notebook.output(index).get_by_role("table").first).to_contain_text("linear")
    expect(notebook.cell(index).locator(".jupyter-widgets")).to_have_count(0)


def panel_of(notebook, standing):
    panel = notebook.page.locator(".jp-StackPanel")
    if not panel.is_visible():
        notebook.command("jupyter-stack:show-panel")
    expect(panel.locator(".jp-StackPanel-body")).to_have_attribute("data-standing", standing)
    return panel


def answer(notebook, button):
    dialog = notebook.page.locator(".jp-Dialog")
    text = dialog.get_by_role("button", name=button, exact=True).evaluate("one => one.closest('.jp-Dialog').innerText")
    dialog.get_by_role("button", name=button, exact=True).click()
    expect(notebook.page.get_by_role("button", name=button, exact=True)).to_have_count(0)
    return text


def expect_cell(notebook, index, start):
    notebook.page.wait_for_function(
        "([i, start]) => jupyterapp.shell.currentWidget.model.cells.get(i)?.sharedModel.getSource().startsWith(start)",
        arg=[index, start],
    )


def test_an_output_is_live_just_while_the_kernel_has_its_result(opened):
    notebook = opened([SETUP, STACK, "# the end"])
    page = notebook.page
    page.set_viewport_size({"width": 1400, "height": 1400})
    notebook.run(0)
    page.evaluate(WATCH)
    notebook.run(1)
    dashboard = live(notebook, 1)
    places = page.evaluate("seen.places")
    assert max(places) - min(places) < 30, "the cell below moved"

    dashboard.get_by_role("button", name="tree").click()
    expect(dashboard).to_contain_text("%stack drop tree")
    assert notebook.evaluate("len(stack.weights)") == "3"

    saved = notebook.save()
    (output,) = saved.cells[1].outputs
    assert {MIME_TYPE, "text/html", "text/plain"} <= output.data.keys()
    assert "jupyter.widget" not in nbformat.writes(saved)
    assert page.evaluate("seen.faults") == []

    widgets = notebook.evaluate(WIDGETS)
    for _ in range(2):
        notebook.reload()
        expect(live(notebook, 1)).to_contain_text("%stack drop tree")
    notebook.run(1)
    expect(live(notebook, 1)).not_to_contain_text("%stack drop tree")
    assert notebook.evaluate(WIDGETS) == widgets

    page.evaluate(WATCH)
    notebook.restart()
    expect_static(notebook, 1)
    assert len(page.evaluate("seen.places")) == 1
    notebook.run(0)
    panel = panel_of(notebook, "connected")
    expect(panel).to_contain_text("There is no stack yet")
    expect_static(notebook, 1)
    notebook.run(1)
    live(notebook, 1)
    expect(panel.get_by_role("row", name="linear")).to_contain_text("cached")

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    panel_of(notebook, "no kernel")
    expect_static(notebook, 1)
    assert page.evaluate("seen.faults") == []


def test_an_output_that_starts_above_the_view_goes_live_without_moving_what_is_in_it(opened):
    notebook = opened([SETUP, STACK, "# the middle", "#\n" * 80])
    page = notebook.page
    notebook.run_all()
    live(notebook, 1)
    notebook.save()
    notebook.restart()
    notebook.reload()
    expect_static(notebook, 1)
    notebook.select(0)
    middle = notebook.cell(2)
    middle.evaluate("cell => { cell.scrollIntoView(); cell.closest('.jp-WindowedPanel-outer').scrollTop -= 150; }")
    place = middle.bounding_box()["y"]

    # Not by running the cell, which would draw its output afresh.
    notebook.evaluate(f"[get_ipython().run_cell(cell).success for cell in {[SETUP, STACK]!r}]")
    expect(page.locator(".jp-StackOutput")).to_have_attribute("data-state", "live")
    assert middle.bounding_box()["y"] == pytest.approx(place, abs=2)


def test_each_notebook_has_its_own_kernel_and_an_untrusted_one_stays_static(opened):
    notebook = opened([SETUP, STACK])
    server = notebook.server
    notebook.run_all()
    live(notebook, 1)
    copy = notebook.save()
    copy.cells[0].source += "\n# An edit made elsewhere, which the signature doesn't cover."
    other = server.write([*copy.cells, STACK.replace("--folds 3", "--folds 3 --name second").replace("tree", "stump")])

    notebook.open(other)
    panel = panel_of(notebook, "not loaded")
    expect_static(notebook, 1)
    notebook.run(0)
    notebook.run(2)
    expect(live(notebook, 2)).to_contain_text("stump")
    expect(panel.locator("summary")).to_have_text(["second"])
    # Now this kernel has the very result that the untrusted output names.
    notebook.evaluate(f"get_ipython().run_cell({STACK!r}).success")
    expect(panel.locator("summary")).to_have_text(["second", "stack"])
    expect_static(notebook, 1)
    expect(notebook.cell(1).locator(".jp-StackOutput")).to_have_count(0)

    notebook.evaluate("setattr(__import__('sys').modules['jupyter_stack.notebook.comm'], 'VERSION', 99)")
    notebook.run(2)
    expect(panel_of(notebook, "other version")).to_contain_text("different versions")
    expect_static(notebook, 2)

    notebook.open(notebook.name)
    expect(panel.locator("summary")).to_have_text(["stack"])
    live(notebook, 1).get_by_role("button", name="tree").click()
    expect(live(notebook, 1)).to_contain_text("%stack drop tree")


def test_the_panel_follows_a_run_and_leads_to_cells(opened, tmp_path):
    gate = tmp_path / "gate"
    slow = f"""\
%%stack --use a b # it's two
import os, time
class Slow(GaussianNB):
    def fit(self, X, y):
        while not os.path.exists({str(gate)!r}):
            time.sleep(0.05)
        return super().fit(X, y)
odd_ = {{{MARKUP!r}: Slow()}}"""
    notebook = opened([SETUP, STACK, slow, "train.loc[0, 'a'] = 9\n%stack show"])
    page, name = notebook.page, f"odd__{MARKUP}"
    panel = panel_of(notebook, "not loaded")
    expect(panel).to_contain_text("%load_ext jupyter_stack")
    assert notebook.evaluate("'jupyter_stack' in __import__('sys').modules") == "False"

    notebook.command("notebook:run-all-cells", wait=False)
    progress = panel.locator(".jp-StackPanel-progress")
    expect(progress).to_contain_text(f"{name}0/3")
    expect(panel.get_by_role("row", name="linear")).to_be_visible()
    gate.touch()
    expect(panel.get_by_role("row", name="onerror")).to_contain_text("fitted")
    expect(progress).to_have_count(0)
    expect(panel).to_contain_text("120 rows, 4 features")
    expect(panel).to_contain_text("3 stratified folds")
    expect(panel).to_contain_text(notebook.evaluate("stack.verdict"))
    expect(panel).to_contain_text(re.compile(r"Cache: [\d.]+ [KM]B of 10 GB"))
    score, weight = (float(notebook.evaluate(f"float(stack.{one}.linear)")) for one in ("leaderboard.auc", "weights"))
    cells = panel.get_by_role("row", name="linear").get_by_role("cell")
    expect(cells).to_have_text([f"{score:.4f}", f"{weight:.2f}", "cached"])
    expect(panel.locator("img")).to_have_count(0)

    live(notebook, 3)
    expect(notebook.cell(3).get_by_text("has changed").filter(visible=True)).to_have_count(1)

    place = """expected => {
        const { activeCellIndex, activeCell: { editor } } = jupyterapp.shell.currentWidget.content;
        return editor?.hasFocus() && `${activeCellIndex}:${editor.getCursorPosition().line + 1}` === expected;
    }"""
    panel.get_by_role("button", name="bayes").click()
    page.wait_for_function(place, arg="1:3")
    panel.get_by_role("button", name=name, exact=True).press("Enter")
    page.wait_for_function(place, arg="2:8")

    header, body = (notebook.cell(2).locator(".cm-line").nth(line) for line in (0, 1))
    expect(header.locator(".jp-StackHeader-option")).to_have_text(["--use"])
    expect(header.locator(".jp-StackHeader-comment")).to_have_text(["# it's two"])
    colour = "word => getComputedStyle(word).color"
    keyword = body.get_by_text("import", exact=True).evaluate(colour)
    assert header.locator(".jp-StackHeader-magic").first.evaluate(colour) == keyword != body.evaluate(colour)


def test_commands_insert_cells_save_the_report_and_clear_the_cache(opened):
    notebook = opened(["", SETUP.partition("\n")[2]])
    page, server = notebook.page, notebook.server
    panel = panel_of(notebook, "not loaded")
    panel.get_by_role("button", name="%load_ext").click()
    expect_cell(notebook, 0, "%load_ext jupyter_stack")
    notebook.run_all()

    panel.get_by_role("button", name="%%stack Cell").click()
    page.get_by_label("Frame", exact=True).select_option(label="odd (120 \N{MULTIPLICATION SIGN} 5)")
    page.get_by_label("Target", exact=True).select_option(label=TARGET)
    answer(notebook, "Insert")
    expect_cell(notebook, 2, '%%stack odd --target "it\'s ""<b>y</b>"""\n')
    assert notebook.evaluate("'stack' in globals()") == "False"
    notebook.run(2)
    expect(panel.get_by_role("definition").first).to_have_text(TARGET)

    dashboard = live(notebook, 2)
    panel.get_by_role("button", name="What-If").click()
    expect(page.get_by_role("alert")).to_contain_text("There is no what-if yet")
    dashboard.get_by_role("button", name="xgb").click()
    expect(dashboard).to_contain_text("%stack drop xgb")
    notebook.select(0)
    notebook.command("apputils:activate-command-palette")
    page.locator(".lm-CommandPalette-input").fill("insert the what-if")
    page.locator(".lm-CommandPalette-item", has_text="Insert the What-If").click()
    expect_cell(notebook, 3, "%stack drop xgb")
    notebook.run(3)
    expect(panel.get_by_role("row", name="xgb")).to_have_count(0)

    report = server.root / "stack.html"
    report.write_text("mine")
    for choice in ("Cancel", "Overwrite"):
        assert report.read_text() == "mine"
        panel.get_by_role("button", name="HTML Report").click()
        answer(notebook, "Save")
        assert "stack.html exists" in answer(notebook, choice)
    expect(page.get_by_text("Saved stack.html")).to_be_visible()
    assert "forest" in report.read_text(encoding="utf-8")

    for choice in ("Cancel", "Clear"):
        notebook.evaluate("'a round trip, after anything that the extension has asked'")
        assert any(server.cache.rglob("*.fit"))
        panel.get_by_role("button", name="Clear the Cache").click()
        assert str(server.cache) in answer(notebook, choice)
    expect(page.get_by_text("Cleared the cache")).to_be_visible()
    expect(panel).to_contain_text("Cache: 0 B")
    assert not any(server.cache.rglob("*.fit"))


def test_notebook_7_has_the_swap_and_the_panel(chromium, tmp_path):  # noqa: F811
    with (
        serving(tmp_path, "notebook") as server,
        closing(Notebook(chromium, server, server.write([SETUP, STACK]))) as notebook,
    ):
        notebook.run_all()
        live(notebook, 1).get_by_role("button", name="tree").click()
        expect(live(notebook, 1)).to_contain_text("%stack drop tree")
        expect(panel_of(notebook, "connected").get_by_role("row", name="linear")).to_be_visible()
        notebook.restart()
        expect_static(notebook, 1)
        assert errors_of(notebook) == []
