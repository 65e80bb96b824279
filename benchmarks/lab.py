"""How fast a notebook of 30 `%%stack` outputs opens and scrolls, with the lab extension and without.

python benchmarks/lab.py
"""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

OUTPUTS = 30
RELOADS = 10
SETUP = """\
%load_ext jupyter_stack
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

X, y = make_classification(500, 8, random_state=0)"""
CELLS = [
    SETUP,
    "%%stack X y --jobs 1\ntree = {depth: DecisionTreeClassifier(max_depth=depth) for depth in (1, 2, 3)}",
    *(f"%%stack\nleafy = DecisionTreeClassifier(min_samples_leaf={leaf})" for leaf in range(2, OUTPUTS + 1)),
]
WIDGETS = "sum(one.target_name == 'jupyter.widget' for one in __import__('comm').get_comm_manager().comms.values())"

# From the top to the bottom, 100 pixels a frame. Gives each frame's milliseconds.
SCROLL = """async () => {
    const scroller = jupyterapp.shell.currentWidget.node.querySelector('.jp-WindowedPanel-outer'), frames = [];
    let last = await new Promise(requestAnimationFrame);
    while (scroller.scrollTop + scroller.clientHeight < scroller.scrollHeight - 5) {
        scroller.scrollTop += 100;
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - last);
        last = now;
    }
    return frames;
}"""


def visit(notebook, live):
    """Reload and scroll. Gives the seconds to the first report, each frame's time, and the kernel's widgets."""
    start = time.perf_counter()
    notebook.page.reload()
    notebook.page.locator(".jp-OutputArea-output table:visible").first.wait_for()
    opening = time.perf_counter() - start
    notebook.wait_until_ready(notebook.name)
    # Lab draws distant cells when it is idle, and until then the page keeps growing.
    notebook.page.locator(".jp-OutputArea-output:has(table)").nth(OUTPUTS - 1).wait_for(state="attached")
    notebook.cell(1)
    if live:
        notebook.cell(1).locator("[data-state=live]").wait_for()
    frames = notebook.page.evaluate(SCROLL)
    if live:
        notebook.cell(OUTPUTS).locator("[data-state=live]").wait_for()
    return opening, frames, int(notebook.evaluate(WIDGETS))


def main():
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from browser import Notebook, launched, serving

    with (
        tempfile.TemporaryDirectory() as folder,
        launched() as browser,
        serving(Path(folder, "with")) as one,
        serving(Path(folder, "without"), disabled=["jupyter_stack"]) as other,
        closing(Notebook(browser, one, one.write(CELLS))) as extended,
        closing(Notebook(browser, other, other.write(CELLS))) as plain,
    ):
        visits = {extended: [], plain: []}
        for notebook in visits:
            notebook.run_all()
            notebook.save()
        # In turns, so that both meet the same load on the machine.
        for _ in range(RELOADS):
            for notebook, figures in visits.items():
                figures.append(visit(notebook, live=notebook is extended))

    print(f"{OUTPUTS} outputs whose results are in the kernel; medians of {RELOADS} reloads")
    for title, figures in zip(("with the extension", "without"), visits.values(), strict=True):
        openings, scrolls, widgets = zip(*figures, strict=True)
        frame = statistics.median(map(statistics.mean, scrolls))
        slow = statistics.quantiles([one for frames in scrolls for one in frames], n=20)[-1]
        print(
            f"  {title:<19} opens in {statistics.median(openings):.2f} s, scrolls at {frame:.0f} ms a frame "
            f"(95% within {slow:.0f} ms); widgets after each reload: {list(widgets)}"
        )


if __name__ == "__main__":
    main()
