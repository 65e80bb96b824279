"""The dashboard in JupyterLab, in Chromium."""

import ast

from browser import chromium, lab_server, open_notebook  # noqa: F401
from playwright.sync_api import expect

SET_UP = """\
%load_ext jupyter_stack
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from jupyter_stack import Stack

X, y = load_diabetes(return_X_y=True)
learners = {"ridge": Ridge(), "knn": KNeighborsRegressor(15), "<i>$a$</i>": DecisionTreeRegressor(max_depth=3)}
stack = Stack(X, y).add(learners)
before, dropped = stack.leaderboard, Stack(X, y).add(learners).drop("ridge")
"""


def test_leaving_a_learner_out_shows_what_drop_gives_and_changes_nothing(open_notebook):  # noqa: F811
    notebook = open_notebook([SET_UP, "%stack explore"])
    requests = []
    notebook.page.on("request", lambda request: requests.append(request.url))
    notebook.run_all()
    dashboard = notebook.output(1).locator(".jupyter-stack-dashboard")

    def row(name):
        return dashboard.locator("tbody tr:visible").filter(has_text=name).locator("td")

    def expect_the_numbers_of(stack):
        score, weights = ast.literal_eval(
            notebook.evaluate(f"float({stack}.leaderboard.rmse['ensemble']), {stack}.weights.to_dict()")
        )
        expect(row("ensemble").nth(1)).to_have_text(f"{score:.3f}")
        for name, weight in weights.items():
            expect(row(name).nth(3)).to_have_text(f"{weight:.3f}" if weight else "0")
        return score, weights["knn"]

    score, weight = expect_the_numbers_of("stack")
    dashboard.get_by_role("button", name="ridge").click()
    new_score, new_weight = expect_the_numbers_of("dropped")
    assert min(abs(new_score - score), abs(new_weight - weight)) > 0.01
    expect(row("ridge")).to_have_count(0)
    expect(dashboard.locator(".jupyter-stack-line")).to_have_text("%stack drop ridge")
    assert notebook.evaluate("stack.leaderboard.equals(before)") == "True"

    expect(dashboard.get_by_role("button", name="<i>$a$</i>")).to_be_visible()
    expect(dashboard.locator("mjx-container")).to_have_count(0)
    dashboard.get_by_role("tab", name="Diagnostics").click()
    assert dashboard.get_by_alt_text("Residuals").evaluate("image => image.decode().then(() => image.naturalWidth)")
    assert [url for url in requests if not url.startswith((notebook.server.url, "data:"))] == []
