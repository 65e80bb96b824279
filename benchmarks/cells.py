"""What a long notebook costs each cell: 50 `%%stack` cells, in real kernels that the lab extension has spoken to.

python benchmarks/cells.py
"""

import statistics

from common import empty_cache, kernel, report

CELLS = 50
SETUP = """\
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier
X, y = make_classification(2000, 10, random_state=0)"""
LOAD = f"%load_ext jupyter_stack\n{SETUP}"
LINES = [f"tree{leaf} = DecisionTreeClassifier(min_samples_leaf={leaf})" for leaf in range(1, CELLS + 1)]
MANY = [f"%%stack X y\n{LINES[0]}", *(f"%%stack\n{line}" for line in LINES[1:])]
ONE = "\n".join(["%%stack X y", *LINES])


def tell(run, kind, **args):
    """As the extension does."""
    from jupyter_stack.notebook.comm import COMM, VERSION

    data = {"version": VERSION, "kind": kind, "args": args}
    run.client.shell_channel.send(run.client.session.msg("comm_msg", {"comm_id": COMM, "data": data}))


def medians(repeats, *timers):
    """In turns, so that all meet the same load on the machine."""
    return map(statistics.median, zip(*([timer() for timer in timers] for _ in range(repeats)), strict=True))


def main():
    from jupyter_stack.notebook.comm import MAX_DASHBOARDS

    with empty_cache(), kernel(SETUP) as bare, kernel(LOAD) as many, kernel(LOAD) as one:
        ids = [str(place) for place in range(CELLS)]
        tell(many, "order", notebook="many", cells=[*ids, "python"])
        tell(one, "order", notebook="one", cells=["only"])
        for cell, source in zip(ids, MANY, strict=True):
            many(source, cell)
        one(ONE, "only")
        many(
            "from jupyter_stack.notebook.comm import _link\n"
            f"for (cell, _), one in list(_link._shown.items())[-{MAX_DASHBOARDS}:]: _link.do_dashboard(one.id, cell)"
        )
        without, with_ours = medians(300, lambda: bare("x = 1", "python"), lambda: many("x = 1", "python"))
        detail = f"{with_ours * 1000:.1f} ms against {without * 1000:.1f} ms"
        report(
            "an ordinary cell below them costs more by", (with_ours - without) * 1000, most=5, unit=" ms", detail=detail
        )
        whole, last = medians(20, lambda: one(ONE, "only"), lambda: many(MANY[-1], ids[-1]))
        detail = f"{last:.2f} s against {whole:.2f} s"
        report("the last cell again, over one cell of the same learners", last / whole, most=1.5, detail=detail)


if __name__ == "__main__":
    main()
