"""The stored output, the charts and the report."""

import base64
import io
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from bs4 import BeautifulSoup
from catboost import CatBoostClassifier
from PIL import Image
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_diabetes, load_wine, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

from jupyter_stack import Stack, StackError
from jupyter_stack.views.chart_client import shared_chart_client
from jupyter_stack.views.charts import KINDS, chart_of
from jupyter_stack.views.diagnostics import diagnose, pair
from jupyter_stack.views.drawing import draw
from jupyter_stack.views.names import distinct_labels
from jupyter_stack.views.output import bundle
from jupyter_stack.views.profiles import described
from jupyter_stack.views.summary import summarize


def learners():
    return {
        "linear": make_pipeline(StandardScaler(), LogisticRegression()),
        "tree": DecisionTreeClassifier(max_depth=3),
        "bayes": GaussianNB(),
    }


@pytest.fixture
def stack(credit):
    return Stack(credit[:400], target="Status", test=credit[400:], folds=3).add(**learners())


def page(html):
    return BeautifulSoup(html, "html.parser")


def output_of(stack):
    return page(stack._repr_html_())


def cells(table):
    header, *rows = ([cell.get_text() for cell in row.find_all(["th", "td"])] for row in table.find_all("tr"))
    return pd.DataFrame(rows, columns=header).set_index(header[0])


def words(element):
    return " ".join(element.get_text().split())


def picture(uri):
    return Image.open(io.BytesIO(base64.b64decode(uri.removeprefix("data:image/png;base64,"))))


def data_of(stack, kind, layer=None, **options):
    spec = chart_of(stack._state.reported(), kind, **options).spec
    return pd.DataFrame((spec if layer is None else spec["layer"][layer])["data"]["values"])


def assert_static(soup):
    assert not soup.find_all(["script", "link", "iframe", "svg", "object"])
    assert not soup.find_all(href=True)
    assert not [name for tag in soup.find_all() for name in tag.attrs if name.startswith("on")]
    assert soup.find_all("img")
    for image in soup.find_all("img"):
        assert image["alt"]
        pixels = picture(image["src"]).convert("RGBA")
        assert pixels.getpixel((0, 0)) == (255, 255, 255, 255)
        # Vega logs some of its errors and draws an empty picture.
        assert pixels.height > 150
        assert len(pixels.getcolors(1000)) > 20


def test_the_output_leads_with_the_verdict_and_its_numbers_are_scikit_learns(stack, credit):
    soup = output_of(stack)
    assert words(soup).startswith(str(stack.verdict))
    table, truth = cells(soup.table), credit.Status == "good"
    assert list(table.index) == list(stack.leaderboard.index)
    for name in table.index:
        holdout = stack.holdout_predictions(name)
        by_fold = [metrics.roc_auc_score(truth[part.index], part) for _, part in holdout.groupby(stack.fold_assignment)]
        tested = metrics.roc_auc_score(truth.iloc[400:], stack.predict_proba(credit[400:], learner=name)[:, 1])
        assert table.loc[name, "AUC"] == f"{metrics.roc_auc_score(truth.iloc[:400], holdout):.4f}"
        assert table.loc[name, "fold mean ± sd"] == f"{np.mean(by_fold):.4f} ± {np.std(by_fold, ddof=1):.4f}"
        assert table.loc[name, "test AUC"] == f"{tested:.4f}"
    assert table.weight.drop("ensemble").astype(float).to_dict() == pytest.approx(stack.weights.to_dict(), abs=5e-4)


def test_the_output_the_text_and_the_report_print_the_same_cells(stack, tmp_path):
    stack.audit(2)
    table = cells(output_of(stack).table).drop(columns="this run")
    assert "audit AUC" in table
    report = page(stack.report(tmp_path / "report.html").read_text())
    assert cells(report.find("table", class_=False)).equals(table)
    for name, row in table.iterrows():
        assert " ".join([name, *row]).split() == re.search(rf"^{name} .* s\b", repr(stack), re.M)[0].split()


def test_the_output_needs_no_script_network_or_style_sheet(stack):
    soup = output_of(stack)
    assert_static(soup)
    assert not soup.find_all("style")
    assert len(soup.find_all("img")) == 3


def test_the_output_says_what_was_fitted_and_what_was_reused(stack):
    soup = output_of(stack.add(stump=DecisionTreeClassifier(max_depth=1)))
    said = cells(soup.table)["this run"].drop("ensemble").to_dict()
    assert said == {"linear": "reused", "tree": "reused", "bayes": "reused", "stump": "fitted"}
    assert "4 fits run, 12 reused" in words(soup)  # three folds and the refit each


def test_the_cells_notes_are_shown_and_a_terminal_gets_no_html(stack):
    rich = bundle(stack._state.reported(), "stack", ["`train` has changed."], rich=True)
    assert "Note: train has changed." in words(page(rich["text/html"]))
    assert "Note: `train` has changed." in rich["text/plain"]
    assert list(bundle(stack._state.reported(), "stack", [], rich=False)) == ["text/plain"]


def test_a_warning_of_several_lines_reads_as_one_note(stack):
    stack.add(hasty=LogisticRegression(max_iter=2))
    for text in (words(output_of(stack)), repr(stack)):
        assert "failed to converge" in " ".join(text.split())
        assert r"\n" not in text


def test_when_stacking_has_not_paid_the_suggested_line_keeps_only_the_best(shell, credit):
    shell.user_ns |= {"credit": credit, "models": {"good": learners()["linear"], "no use": DummyClassifier()}}
    shell.run("%%stack credit --target Status --folds 3 --name mine\nm = models")
    mine = shell.user_ns["mine"]
    assert not mine.verdict.ensemble_wins
    line = output_of(mine).code.get_text()
    assert line in repr(mine)
    shell.run(line)
    assert set(mine.leaderboard.index) == {"m_good", "ensemble"}


def test_ten_learners_are_stored_in_under_200_kb_whatever_the_rows():
    sizes = []
    for rows in (300, 3_000):
        X, y = make_classification(rows, 8, n_informative=6, random_state=0)
        trees = [DecisionTreeClassifier(max_depth=3, max_features=2, random_state=seed) for seed in range(10)]
        stack = Stack(X[100:], y[100:], test=(X[:100], y[:100]), folds=3).add(a_family_of_shallow_trees=trees)
        sizes.append(len(json.dumps(bundle(stack._state.reported(), "stack", [], rich=True))))
    assert max(sizes) < 200_000
    assert sizes[1] < 1.2 * sizes[0]


def test_forty_learners_keep_the_output_short_and_the_rest_folded_away(credit):
    trees = [DecisionTreeClassifier(max_depth=2, max_features=3, random_state=seed) for seed in range(40)]
    stack = Stack(credit[:200], target="Status", folds=2).add({"a_long_name_" * 6: trees})
    soup = output_of(stack)
    assert len(cells(soup.table)) == 11
    assert "and 30 more learners" in words(soup)
    assert cells(soup.select_one("details table")).index.nunique() == 41
    assert max(len(line) for line in repr(stack).splitlines() if "%stack drop" not in line) <= 100


_IN_A_NEW_PROCESS = """
import psutil, re, sys
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, Ridge
from jupyter_stack import Stack
from jupyter_stack.views.output import warm_up
warm_up(); warm_up()
html = Stack(*load_diabetes(return_X_y=True)).add(ridge=Ridge(), lasso=Lasso())._repr_html_()
assert not {"altair", "ipywidgets", "IPython", "vl_convert"} & set(sys.modules)
assert sum("chart_server.py" in " ".join(child.cmdline()) for child in psutil.Process().children()) == 1
print(*re.findall('src="(.*?)"', html))
"""


def test_another_process_draws_the_same_bytes_and_imports_no_drawing_library():
    here = Stack(*load_diabetes(return_X_y=True)).add(ridge=Ridge(), lasso=Lasso())
    there = subprocess.run([sys.executable, "-c", _IN_A_NEW_PROCESS], capture_output=True, text=True)
    assert there.returncode == 0, there.stderr
    assert there.stdout.split() == [image["src"] for image in output_of(here).find_all("img")]


def test_names_and_labels_that_hold_markup_stay_text(credit, tmp_path):
    names = ["<img src=x onerror=alert(1)>", "$5 & 'a\" {{ 7 * 7 }} $9", "constructor", "two\nlines\x1b[31m"]
    frame = credit.rename(columns={"Status": "<i>y</i>", "Age": "<script>age</script>"})
    frame["<i>y</i>"] = frame["<i>y</i>"].map({"good": "</td><u>good", "bad": "__proto__"})
    trees = {name: DecisionTreeClassifier(max_depth=depth) for depth, name in enumerate(names, 1)}
    stack = Stack(frame, target="<i>y</i>", positive="</td><u>good", folds=3).add(trees)
    report = page(stack.report(tmp_path / "report.html").read_text())
    for soup in (output_of(stack), report):
        assert_static(soup)
        assert not soup.find_all(["i", "u"])
        for text in (*names[:3], r"two\nlines\x1b[31m", "<i>y</i> = </td><u>good"):
            assert text in soup.get_text()
    assert "<script>age</script>" in report.get_text()
    assert "\x1b" not in repr(stack)
    assert b"ERROR" not in b"".join(shared_chart_client().server.log)


def test_long_names_are_shortened_to_where_they_differ():
    names = [f"a_regularised_and_scaled_{kind}_with_default_settings" for kind in ("ridge", "lasso")]
    first, second, *same = distinct_labels([*names, "x", "x"], 24)
    assert ("ridge" in first, "lasso" in second, len(first), len(set(same))) == (True, True, 24, 2)


def _with_given_predictions(credit):
    stack = Stack(credit, target="Status", folds=3, test=credit[:50]).add(**learners())
    return stack.add_predictions("given", np.random.default_rng(0).random(len(credit)))


def _twenty_classes(credit):
    X, y = make_classification(400, 10, n_informative=8, n_classes=20, n_clusters_per_class=1, random_state=0)
    return Stack(X, y, folds=2).add(bayes=GaussianNB(), tree=DecisionTreeClassifier(max_depth=4))


def _regression(credit):
    stack = Stack(*load_diabetes(return_X_y=True), transform="log", folds=3)
    return stack.add(ridge=Ridge(), tree=DecisionTreeRegressor(max_depth=2))


def _credit(extra=None, **options):
    def make(credit):
        stack = Stack(credit.assign(t=range(len(credit))), target="Status", **options).add(**learners())
        return stack.add(**extra) if extra else stack

    return make


CASES = {
    "one learner": lambda credit: Stack(credit, target="Status", folds=3).add(bayes=GaussianNB()),
    "unscored": _credit(meta_folds=0, folds=3),
    "blending": _credit(blend=0.3, threshold="best"),
    "time and levels": _credit({"top": LogisticRegression(), "level": 2}, time="t"),
    "a scorer and a constant": _credit(
        {"constant": DummyClassifier(strategy="uniform")},
        metric=metrics.make_scorer(metrics.matthews_corrcoef),
        meta="glm",
        folds=3,
    ),
    "given predictions": _with_given_predictions,
    "twenty classes": _twenty_classes,
    "regression": _regression,
}


@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_stack_has_a_complete_output_and_report(case, credit, tmp_path):
    stack = CASES[case](credit)
    for soup in (output_of(stack), page(stack.report(tmp_path / "report.html").read_text())):
        assert_static(soup)
        assert str(stack.verdict) in words(soup)
        assert stack._state.reported().problem.validation in words(soup)
        assert list(cells(soup.find("table", class_=False)).index) == list(stack.leaderboard.index)
        assert all(note.replace("`", "") in words(soup) for note in stack.notes)
        assert not re.search(r"\b(nan|None)\b", words(soup) + repr(stack))
    assert max(map(len, repr(stack).splitlines())) <= 100
    assert b"ERROR" not in b"".join(shared_chart_client().server.log)


def test_the_folds_mean_leaves_out_early_folds_that_the_ensemble_has_no_score_on(credit):
    stack = _credit(time="t")(credit)
    shared = stack.fold_scores.dropna()
    assert len(shared) == len(stack.fold_scores) - 1
    means = {row.name: row.fold_mean for row in summarize(stack._state.reported()).rows}
    assert means == pytest.approx(shared.mean().to_dict())


@pytest.mark.parametrize("kind", KINDS)
def test_plot_gives_a_valid_altair_chart_that_draws_as_the_views_do(stack, kind):
    import altair

    chart = stack.plot(kind)
    assert isinstance(chart, altair.TopLevelMixin)
    ours, theirs = chart_of(stack._state.reported(), kind), io.BytesIO()
    chart.save(theirs, format="png", scale_factor=2)
    assert Image.open(theirs).size == picture(draw(ours).uri).size


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("wieghts", {}, "Did you mean 'weights'"),
        ("weights", {"residual": True}, "has no option 'residual'. It takes 'most'"),
        ("folds", {"most": 0}, "from 1 up"),
        ("diagnostics", {"learner": "tre"}, "Did you mean 'tree'"),
        ("pair", {"learners": "tree"}, "names of two learners"),
    ],
)
def test_a_mistake_in_plot_says_what_to_write(stack, kind, options, message):
    with pytest.raises(StackError, match=message):
        stack.plot(kind, **options)


def test_the_charts_hold_the_stacks_numbers(stack):
    points = data_of(stack, "leaderboard", -1).pivot(index="learner", columns="rows", values="score")
    assert points.holdout.to_dict() == pytest.approx(stack.leaderboard.auc.to_dict())
    assert points.test.to_dict() == pytest.approx(stack.leaderboard.test_auc.to_dict())
    folds = data_of(stack, "folds").pivot(index="fold", columns="learner", values="score")
    np.testing.assert_allclose(folds[stack.fold_scores.columns], stack.fold_scores, rtol=1e-7)
    errors = stack.level_one.sub(stack._state.reported().problem.data.target.values, axis=0)
    for residual, frame in ((False, stack.level_one), (True, errors)):
        drawn = data_of(stack, "correlations", residual=residual)
        assert len(drawn) == 3
        for cell in drawn.itertuples():
            assert cell.correlation == pytest.approx(frame[cell.learner].corr(frame[cell.other]))


def test_a_weight_of_zero_is_named_and_a_small_one_is_not_rounded_to_it(stack):
    stack.set(meta={"linear": 1, "tree": 0, "bayes": 1e-5})
    assert data_of(stack, "weights").set_index("learner").text.to_dict() == {
        "linear": "1.000",
        "bayes": "1.0e-05",
        "tree": "zero",
    }


def test_levels_are_marked_in_words(stack):
    stack.add(top=LogisticRegression(), level=2)
    assert {"top (level 2)", "tree (level 1)"} < set(data_of(stack, "leaderboard", -1).learner)


def test_similar_learners_are_together_and_shades_tell_95_from_99(credit):
    linear = [make_pipeline(StandardScaler(), LogisticRegression(C=strength)) for strength in (1, 0.5)]
    bayes = [GaussianNB(var_smoothing=smoothing) for smoothing in (1e-9, 2e-9)]
    stack = Stack(credit, target="Status", folds=3).add(a1=linear[0], b1=bayes[0], a2=linear[1], b2=bayes[1])
    assert "".join(name[0] for name in summarize(stack._state.reported()).correlations.names) in ("aabb", "bbaa")
    scale = chart_of(stack._state.reported(), "correlations").spec["layer"][0]["encoding"]["fill"]["scale"]
    shades = [scale["range"][scale["domain"].index(band)] for band in ("0.95 to 0.98", "0.99 to 1")]
    for cell in data_of(stack, "correlations").itertuples():
        low, high = map(float, cell.band.split(" to "))
        assert low <= cell.correlation <= high
    lighter, darker = (Image.new("RGB", (1, 1), shade).convert("L").getpixel((0, 0)) for shade in shades)
    assert lighter - darker > 50


def test_two_class_diagnostics_are_scikit_learns(credit):
    credit = credit.assign(w=np.random.default_rng(0).integers(1, 4, len(credit)))
    stack = Stack(credit, target="Status", positive="bad", threshold=0.3, weights="w", folds=3).add(**learners())
    found, p, truth = diagnose(stack._state.reported()), stack.holdout_predictions("ensemble"), credit.Status == "bad"
    assert found.labels == ("good", "bad")
    np.testing.assert_array_equal(found.confusion, metrics.confusion_matrix(truth, p > 0.3, sample_weight=credit.w))
    false_alarms, hits, _ = metrics.roc_curve(truth, p, sample_weight=credit.w, drop_intermediate=False)
    precision, recall, _ = metrics.precision_recall_curve(truth, p, sample_weight=credit.w)
    curves = found.curves[0]
    for ours, theirs in ((curves.roc, (false_alarms, hits)), (curves.precision_recall, (recall, precision))):
        assert 50 < len(ours) <= 201
        assert np.abs(np.array(ours)[:, None] - np.transpose(theirs)).sum(axis=2).min(axis=1).max() < 1e-9
    assert (curves.roc[0], curves.roc[-1]) == ((0, 0), (1, 1))


def test_calibration_is_scikit_learns(stack, credit):
    p = stack.holdout_predictions("linear")
    observed, expected = calibration_curve(credit.Status[:400] == "good", p, n_bins=10, strategy="quantile")
    ours = diagnose(stack._state.reported(), "linear").curves[0].calibration
    np.testing.assert_allclose(ours, np.column_stack([expected, observed]))


def test_many_class_diagnostics_have_a_curve_for_each_class():
    X, y = load_wine(return_X_y=True)
    stack = Stack(X, y, folds=3).add(tree=DecisionTreeClassifier(max_depth=2))
    found, p = diagnose(stack._state.reported(), "tree"), stack.holdout_predictions("tree").to_numpy()
    np.testing.assert_array_equal(found.confusion, metrics.confusion_matrix(y, p.argmax(axis=1)))
    areas = [metrics.auc(*zip(*curves.roc, strict=True)) for curves in found.curves]
    assert areas == pytest.approx([metrics.roc_auc_score(y == label, p[:, label]) for label in range(3)], abs=1e-3)


def test_regression_diagnostics_and_pairs_are_numpys_histograms():
    X, y = load_diabetes(return_X_y=True)
    y = y + np.random.default_rng(0).random(len(y))  # so that no value lies on an edge
    stack = Stack(X, y, folds=3).add(weak=Ridge(10), strong=Ridge(0.1))
    found, p, both = diagnose(stack._state.reported()), stack.holdout_predictions("ensemble"), stack.level_one
    for density, across, up in (
        (found.predicted, y, p),
        (found.residuals, p, y - p),
        (pair(stack._state.reported(), "weak", "strong").density, both.weak, both.strong),
    ):
        counts = np.histogram2d(across, up, [density.x_edges, density.y_edges])[0]
        assert counts.sum() == len(y)
        assert set(density.cells) == {(*cell, counts[cell]) for cell in zip(*counts.nonzero(), strict=True)}


def test_the_report_explains_the_model_and_holds_no_row(credit, tmp_path):
    frame = credit.assign(Customer=[f"Person{n % 40}X" for n in range(len(credit))], Income=credit.Income + 0.123456)
    stack = Stack(frame, target="Status", seed=4321, folds=3).add(**learners())
    path = stack.report(tmp_path / "report.html")
    html = path.read_text()
    text = words(page(html))
    for expected in ("Status = good", "Seniority", "Customer", "3 stratified folds", "4321", sklearn.__version__):
        assert expected in text
    assert "DecisionTreeClassifier(max_depth=3)" in text
    assert len(page(html).find_all("img")) == 9
    assert not re.search(r"Person\d+X|\.123456", html)
    assert {file.name for file in tmp_path.iterdir() if file.is_file()} == {path.name}


@pytest.mark.parametrize(
    ("name", "message"),
    [("", "is a folder"), ("absent/report.html", "there is no folder"), ("work.ipynb", "End it in .html")],
)
def test_a_report_that_cannot_be_written_says_why(stack, tmp_path, name, message):
    with pytest.raises(StackError, match=message):
        stack.report(tmp_path / name)


def test_a_failed_write_leaves_the_old_report(stack, tmp_path, monkeypatch):
    def fill_the_disk(handle):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "report.html").write_text("old")
    monkeypatch.setattr("os.fsync", fill_the_disk)
    with pytest.raises(StackError, match="No space left"):
        stack.report(path)
    assert [file.read_text() for file in tmp_path.iterdir() if file.is_file()] == ["old"]


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (XGBClassifier(max_depth=4), "XGBClassifier(max_depth=4)"),
        (CatBoostClassifier(iterations=5), "CatBoostClassifier(iterations=5)"),
        (LogisticRegression(C=np.float64(2), random_state=None), "LogisticRegression(C=2.0)"),
        (GaussianNB(priors=np.array([0.123, 0.877])), "GaussianNB(priors=<ndarray of shape (2,)>)"),
        (FunctionTransformer(lambda X: X), "FunctionTransformer(func=<lambda>)"),
        (FunctionTransformer(kw_args={"y": [1] * 99}), "FunctionTransformer(kw_args={'y': <list of 99 items>})"),
    ],
)
def test_parameters_are_shown_without_defaults_addresses_or_data(estimator, expected):
    assert described(estimator) == expected
