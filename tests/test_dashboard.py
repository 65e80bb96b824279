"""The dashboard, driven through its widgets."""

import re
from contextlib import closing

import numpy as np
import pytest
from ipywidgets.widgets import widget as widgets
from kit import frame, linear, pair
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from test_views import CASES, cells, learners, page, words

from jupyter_stack import Stack
from jupyter_stack.engine import work
from jupyter_stack.views.dashboard import Dashboard


@pytest.fixture
def stack(credit):
    return Stack(credit[:400], target="Status", test=credit[400:], folds=3).add(**learners())


@pytest.fixture
def explore():
    opened = []

    def dashboard_of(stack):
        opened.append(Dashboard(stack._result, stack._name))
        return opened[-1]

    yield dashboard_of
    for dashboard in opened:
        dashboard.close()


def shown(dashboard, title="Overview"):
    place = [one.title for one in dashboard.pages].index(title)
    dashboard.tabs.selected_index = place
    return page(dashboard.tabs.children[place].children[-1].value)


def choice(dashboard, title, description):
    [choices] = [one.choices for one in dashboard.pages if one.title == title]
    return next(one for one in choices if one.description == description)


def headline(dashboard):
    return page("".join(getattr(child, "value", "") for child in dashboard.widget.children))


def scores(dashboard):
    return cells(shown(dashboard).table).drop(columns=["fit time", "this run"], errors="ignore")


def test_a_what_if_shows_what_its_line_gives_and_leaves_the_stack_alone(shell, credit, explore):
    shell.user_ns |= {"credit": credit, "models": learners() | {'a "b" --name': DecisionTreeClassifier(max_depth=1)}}
    shell.run("%%stack credit --target Status --folds 3 --name mine\nm = models")
    stack = shell.user_ns["mine"]
    before, dashboard = stack.leaderboard, explore(stack)
    controls = dashboard.controls
    assert dashboard.line == ""
    controls.switches["m_linear"].value = controls.switches['m_a "b" --name'].value = False
    controls.meta.value, controls.metric.value, controls.threshold.value = "convex", "f1", 0.1 + 0.2
    options = "--meta convex --metric f1 --threshold 0.3 --name mine"
    assert dashboard.line == f'%stack drop m_linear "m_a ""b"" --name" {options}'
    assert [one.get_text() for one in headline(dashboard).select(".jupyter-stack-line")] == dashboard.line.splitlines()
    assert stack.leaderboard.equals(before)
    shell.run(dashboard.line)
    assert scores(dashboard).equals(scores(explore(stack)))
    assert scores(dashboard).F1.to_dict() == stack.leaderboard.f1.map("{:.4f}".format).to_dict()
    assert str(stack.verdict) in words(headline(dashboard))


def test_a_what_if_fits_no_base_learner_even_with_an_empty_cache(stack, explore, monkeypatch):
    stack.add(top=LogisticRegression(), other=DecisionTreeClassifier(max_depth=2), level=2)
    stack._state.runtime.store.clear()
    performed, perform = [], work.Work._perform

    def watched(self, jobs, *rest):
        performed.extend(job.fit.name for job in jobs)
        perform(self, jobs, *rest)

    monkeypatch.setattr(work.Work, "_perform", watched)
    controls = explore(stack).controls
    assert list(controls.switches) == ["top", "other"]
    controls.switches["top"].value = False
    controls.meta.value, controls.tuned.value = "average", True
    controls.switches["top"].value = True
    assert set(performed) == {"ensemble"}


def test_reset_returns_to_the_stack(stack, explore):
    dashboard = explore(stack.set(threshold=0.005))
    before, controls = scores(dashboard), dashboard.controls
    controls.switches["linear"].value, controls.tuned.value = False, True
    assert dashboard.line == "%stack drop linear --threshold best"
    assert not scores(dashboard).equals(before)
    controls.reset_button.click()
    assert (dashboard.line, controls.threshold.value, controls.switches["linear"].value) == ("", 0.005, True)
    assert scores(dashboard).equals(before)


def test_a_what_if_that_cannot_work_is_a_message_and_the_next_one_works(stack, explore):
    dashboard = explore(stack.set(meta={"linear": 1}))
    switches = dashboard.controls.switches
    switches["linear"].value = False
    assert "fixed weights give nothing" in words(headline(dashboard))
    assert dashboard.line == ""
    switches["tree"].value = switches["bayes"].value = False
    assert "needs at least one learner" in words(headline(dashboard))
    switches["linear"].value = True
    assert dashboard.line == "%stack drop tree bayes"
    assert set(scores(dashboard).index) == {"linear", "ensemble"}


def test_in_a_what_if_the_line_that_keeps_the_best_is_for_the_real_stack(stack, explore):
    dashboard = explore(stack.set(meta="best"))
    dashboard.controls.switches["tree"].value = False
    assert headline(dashboard).select_one(".jupyter-stack-verdict code").get_text() == "%stack drop bayes tree"


@pytest.mark.parametrize("options", [{"meta": "gbm"}, {"meta": {"tree": 1}}, {"meta": "drf", "passthrough": True}])
def test_the_line_that_keeps_the_best_learner_gives_that_learner(shell, options):
    data = frame(0)
    shell.user_ns["stack"] = stack = Stack(data, target="y", **options).add(pair(0))
    best, [line] = stack.leaderboard.rmse["linear"], re.findall("%stack drop .*", repr(stack))
    shell.run(line)
    assert stack.leaderboard.rmse.to_dict() == pytest.approx({"linear": best, "ensemble": best})
    X = data.drop(columns="y")
    np.testing.assert_allclose(stack.predict(X), linear(0).fit(X, data.y).predict(X))


def test_that_line_is_offered_only_if_the_ensemble_does_not_lead_and_says_what_it_costs():
    X, y = make_classification(1000, 5, weights=[0.87], class_sep=0.4, random_state=0)
    stack = Stack(X, y).add(fair=LogisticRegression(class_weight="balanced"), weak=DummyClassifier())
    said = " ".join(repr(stack).split())
    assert "%stack drop weak" in said
    assert f"to {stack.level_one.fair.mean():.2f}, where the true share is {y.mean():.2f}" in said
    stack = Stack(frame(), target="y").add(pair())
    assert stack.verdict.gain > 0
    assert not stack.verdict.ensemble_wins
    assert "%stack drop" not in repr(stack)


def test_a_dashboard_from_python_says_when_its_stack_has_changed(stack):
    with closing(stack.explore().jupyter_stack_live) as live:
        dashboard = live.dashboard
        dashboard.controls.switches["tree"].value = False
        stack.set(metric="logloss")
        assert "out of date" in words(headline(dashboard))
        assert "%stack" not in words(headline(dashboard)) + dashboard.line
        stack.set(metric=None)
        assert "out of date" not in words(headline(dashboard))
        assert dashboard.line == "%stack drop tree"


def test_a_stack_made_in_python_is_addressed_by_its_variable(shell):
    shell.user_ns["many"] = [Stack(frame(0), target="y", meta="average").add(pair(0))]
    assert "%stack" not in repr(shell.user_ns["many"][0])
    shell.run("mine = many[0]")
    assert "%stack drop tree --name mine" in repr(shell.user_ns["mine"])


def test_a_name_that_no_magic_can_hold_gets_a_line_of_python(stack, explore):
    dashboard = explore(stack.add({"two\nlines": DecisionTreeClassifier(max_depth=1)}))
    dashboard.controls.switches["two\nlines"].value = False
    exec(dashboard.line, {"stack": stack})
    assert set(stack.weights.index) == set(learners())


def test_the_leaderboard_sorts_by_any_column(stack, explore):
    dashboard, board = explore(stack), stack.leaderboard

    def order(by, rows="holdout", reverse=False):
        for description, value in (("Sort by", by), ("Rows", rows), ("reversed", reverse)):
            choice(dashboard, "Leaderboard", description).value = value
        return list(cells(shown(dashboard, "Leaderboard").table).index)

    assert order("log loss") == list(board.logloss.sort_values().index)
    assert order("AUC", "test", reverse=True) == list(board.test_auc.sort_values().index)
    assert order("name") == sorted(board.index)
    assert order("weight") == [*stack.weights.sort_values(ascending=False).index, "ensemble"]


def test_a_learners_page_has_its_parameters_and_warnings(stack, explore):
    dashboard = explore(stack.add(hasty=LogisticRegression(max_iter=2)))
    choice(dashboard, "Learner", "Learner").value = "hasty"
    text = words(shown(dashboard, "Learner"))
    assert "LogisticRegression(max_iter=2)" in text
    assert "failed to converge" in text
    assert "3 fits in" in text


def test_a_learner_that_is_left_out_can_be_paired_with_another_but_not_with_the_ensemble(stack, explore):
    dashboard = explore(stack)
    choice(dashboard, "Pair", "Up").value = "tree"
    dashboard.controls.switches["tree"].value = False
    assert "tree" in shown(dashboard, "Pair").img["alt"]
    choice(dashboard, "Pair", "Across").value = "ensemble"
    assert "'tree' is left out" in words(shown(dashboard, "Pair"))


@pytest.mark.parametrize("case", ["one learner", "unscored", "given predictions", "regression"])
def test_every_page_draws_under_a_what_if(case, credit, explore):
    dashboard = explore(CASES[case](credit))
    dashboard.controls.meta.value = "average"
    assert dashboard.line == "%stack set --meta average"
    for one in dashboard.pages:
        assert shown(dashboard, one.title).find("code" if one.title == "Learner" else "img"), one.title


def test_closing_leaves_no_widget_behind(stack):
    before = set(widgets._instances)
    dashboard = Dashboard(stack._result, "stack")
    dashboard.controls.switches["tree"].value = False
    assert len(widgets._instances) > len(before)
    dashboard.close()
    assert set(widgets._instances) == before
