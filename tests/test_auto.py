import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from kit import frame, tree
from scipy import sparse

from jupyter_stack import Stack, StackError
from jupyter_stack.data.problem import resolve
from jupyter_stack.fitting import auto
from jupyter_stack.learners import portfolio
from jupyter_stack.views.dashboard import Dashboard


def test_a_rerun_and_the_offered_cell_fit_nothing_and_the_users_learners_stay(shell, credit, capsys):
    shell.user_ns.update(credit=credit.assign(**{"it's <b>": (credit.Price // 20).astype(str) + "x"}), mine=tree())
    shell.run("%stack auto credit --target Status --folds 2")
    offered = capsys.readouterr().out.partition("\n%%stack")
    shown = BeautifulSoup(shell.user_ns["stack"]._repr_html_(), "html.parser").pre.text
    assert shown.strip() == "%%stack" + offered[2].rstrip()
    dashboard = Dashboard(shell.user_ns["stack"]._result, "stack")
    assert BeautifulSoup(dashboard._bodies[0].value, "html.parser").pre.text == shown
    dashboard.close()
    first = shell.user_ns["stack"].leaderboard
    assert first.auc["ensemble"] > 0.75
    assert "auto_encoded" in first.index
    for cell in ("%stack auto credit --target Status --folds 2", "%%stack" + offered[2]):
        shell.run(cell)
        pd.testing.assert_frame_equal(shell.user_ns["stack"].leaderboard, first)
        assert shell.user_ns["stack"].last_run.fitted == 0
    shell.run("%%stack\nauto_xgb = mine\nother = mine")
    stack = shell.user_ns["stack"].auto()
    assert stack.refit_model("auto_xgb").max_depth == 3
    assert "other" in stack.weights


def test_a_time_limit_is_repeatable_includes_the_refit_and_a_larger_one_builds_on_it(monkeypatch):
    """On a clock that ticks once for each fit, so that the machine's speed doesn't matter."""
    data, ticks = frame(0), []
    monkeypatch.setattr(auto, "monotonic", lambda: len(ticks) / 10)
    stack = Stack(data, target="y", folds=2)
    stack._state.runtime.watchers.append(watch := lambda progress: ticks.append(1))
    try:
        short = list(stack.auto(time_limit=3).weights.index)
        assert stack.last_run.fitted >= 2 * len(short)
        stack.predict(data)
        assert stack.last_run.fitted == 0
        again = Stack(data, target="y", folds=2).auto(time_limit=3)
        assert (list(again.weights.index), again.last_run.fitted) == (short, 0)
        assert set(short) < set(stack.auto(time_limit=6).weights.index)
        assert list(stack.auto(time_limit=0.001).weights.index) == ["auto_linear"]
    finally:
        stack._state.runtime.watchers.remove(watch)
    with pytest.raises(StackError, match="seconds above 0"):
        stack.auto(time_limit="soon")


def awkward(name):
    generator, data = np.random.default_rng(0), frame(0, rows=300)
    X, y = data.drop(columns="y"), data.y
    return {
        "30 rows": lambda: (X[:30], y[:30] > 0),
        "one column": lambda: (y.to_frame("x") + generator.normal(size=(300, 1)), np.exp(y / 250)),
        "only text": lambda: (X.round().astype(int).astype(str).add("x"), y > 0),
        "30 classes": lambda: (X, pd.qcut(y, 30, labels=False).astype(str).add("c")),
        "rare": lambda: (rare := generator.normal(size=(6000, 2)), rare[:, 0] >= np.sort(rare[:, 0])[-6]),
        "sparse": lambda: (sparse.csr_matrix(X), y > 0),
        "documents": lambda: (pd.Series([f"row {i} is {'high' if v > 0 else 'low'}" for i, v in enumerate(y)]), y > 0),
    }[name]()


@pytest.mark.parametrize("name", ["30 rows", "one column", "only text", "30 classes", "rare", "sparse", "documents"])
def test_auto_learns_from_awkward_data(name):
    stack = Stack(*awkward(name), folds=2).auto()
    scores = stack.leaderboard.loc["ensemble"]
    assert scores.get("auc", scores.get("r2")) > 0.7
    assert not [note for note in stack.notes if "warned" in note]


@pytest.mark.parametrize("classes", [0, 3])
def test_every_learner_of_the_longer_list_runs_with_groups_and_weights(classes):
    data = frame(classes, 400).assign(g=np.arange(400) // 4, w=1 + np.arange(400) % 2)
    stack = Stack(data, target="y", groups="g", weights="w", blend=0.3)
    problem = resolve(stack._declaration.source, stack._declaration.options, stack._declaration.task())
    choices = portfolio.choices(portfolio.Shape.of(problem.data, problem.splits), extended=True)
    stack.add({choice.name: portfolio.build(choice.code) for choice in choices})
    assert len(choices) > 12
    assert stack.leaderboard["auc" if classes else "r2"].min() > 0.5
    assert [note for note in stack.notes if "ConvergenceWarning" not in note] == []
