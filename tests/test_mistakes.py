"""A line that was meant to declare a learner declares one or is an error, and an error is short and says what to do."""

import pytest
from kit import frame

IMPORTS = """\
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier as Tree
def build(depth):
    return Tree(max_depth=1 // depth)"""


@pytest.fixture
def ip(shell, capsys):
    shell.user_ns["df"] = frame().rename(columns={"a": "Ticket Fare"})
    shell.run(IMPORTS)
    shell.run("%%stack df --target y --folds 2\nfirst = Tree()")
    capsys.readouterr()
    return shell


def learners(ip):
    return list(ip.user_ns["stack"].level_one)


def expect_error(ip, capsys, cell, *phrases):
    assert not ip.run_cell(cell).success
    shown = capsys.readouterr().out
    assert [phrase for phrase in phrases if phrase not in shown] == [], shown
    assert len(shown.splitlines()) < 12
    assert "jupyter_stack" not in shown
    assert learners(ip) == ["first"]
    assert "m" not in ip.user_ns or not hasattr(ip.user_ns["m"], "predict")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("m = Pipeline([StandardScaler(), LogisticRegression()])", "(name, step) pairs"),
        ("m = Pipeline((StandardScaler(), LogisticRegression()))", "(name, step) pairs"),
        ("m = make_pipeline([StandardScaler(), LogisticRegression()])", "not in a list"),
        ("m = make_pipeline(LogisticRegression(), StandardScaler())", "must be the last step"),
        ("m = make_pipeline(StandardScaler, LogisticRegression())", "StandardScaler()"),
        ("m = {1: make_pipeline(Tree(), StandardScaler())}", "must be the last step"),
        ("m: GaussianNB()", "Write `m = GaussianNB()`"),
        ("m = Tree()\nm = GaussianNB()", "line 3 gives the name to something else"),
        ("m = Tree()\nm = 3", "would be lost"),
        ("tree = Tree()\nfrom sklearn import tree", "would be lost"),
        ("m = {1: Tree(), 1: GaussianNB()}", "key 1 twice"),
        ("m = {d: Tree(max_depth=d, max_features=f) for d in (1, 2) for f in (1, 2)}", "key 1 twice"),
        ("m = {}\nfor d in (1, 2):\n    m['a'] = Tree(max_depth=d)", "line 4 has the key 'a' twice"),
        ("for d in (1, 2):\n    t = Tree()\n    t.set_params(max_depth=d)\n    print(t)", "declares no learner"),
        ("for d in (1, 2):\n    Tree(max_depth=d)", "(line 3) declares no learner"),
        ("%time timed = Tree()", "`timed` (line 2) declares no learner"),
        ("def make(d):\n    Tree(max_depth=d)\nm = make(2)", "lack a `return`"),
        ("m = Tree().fit", "declares no learner"),
        ("m = [Tree(max_depth=d) for d in ()]", "declares no learner"),
        ("metric = 'manhattan'", "`metric` (line 2) is a setting"),
        ("m = [('a', Tree())]", "`m` (line 2) declares no learner"),
        ("m = {'a': Tree(), 'b': None}", "declares no learner"),
        ("m = {}\nm['a'] = Tree()\nm['b'] = 'tree'", "declares no learner"),
        ("m = (Tree(max_depth=d) for d in (1, 2))", "declares no learner"),
        ("m = {Tree(), GaussianNB()}", "declares no learner"),
        ("for d in (1, 2):\n    model = Tree(max_depth=d)", "`model` (line 3) declares no learner"),
        ("if True:\n    model = Tree()", "top level"),
        ("(model := Tree())", "declares no learner"),
        ("[Tree(), GaussianNB()]", "has no name"),
        ("Tree(),", "has no name"),
    ],
)
def test_a_line_that_would_lose_a_learner_is_an_error(ip, capsys, body, message):
    expect_error(ip, capsys, f"%%stack\n{body}", message)


@pytest.mark.parametrize(
    ("line", "phrases"),
    [
        ("m = GausianNB()", ["NameError", "Did you mean `GaussianNB`?"]),
        ("m = KNeighborsClassifier()", ["from sklearn.neighbors import KNeighborsClassifier"]),
        ("m = RandomForrestClassifier()", ["from sklearn.ensemble import RandomForestClassifier"]),
        ("m = LGBMClassifier()", ["from lightgbm import LGBMClassifier"]),
        ("folds = KFold(3)", ["from sklearn.model_selection import KFold"]),
        ("m = make_pipeline(StandardScaler(), Tree(max_dept=3))", ["max_dept", "max_depth"]),
        ("metric = accuracy", ['metric = "accuracy"']),
        ("meta = greedy", ['meta = "greedy"']),
        ("m = Tree(max_depth=3", ["never closed"]),
        ("m = Tree(max_depth=1, max_depth=2)", ["repeated"]),
        ("m = BaggingClassifier(first)", ["stays inside its own cell"]),
        ("first", ["stays inside its own cell"]),
        ("from sklearn.svm import LogisticRegression", ["from sklearn.linear_model import LogisticRegression"]),
        ("m = Tree().set_param(max_depth=2)", ["Did you mean `set_params`?"]),
        ("m = build(0)", ["ZeroDivisionError", "return Tree(max_depth=1 // depth)"]),
        ("raise ValueError('long\\n' * 50)", ["ValueError: long"]),
        ("--folds 3", ["on the first line"]),
    ],
)
def test_an_error_in_the_body_shows_the_line_the_cause_and_the_fix(ip, capsys, line, phrases):
    expect_error(ip, capsys, f"%%stack\n\nfine = Tree()\n{line}", "line 4", f"    {line}\n", *phrases)
    assert "fine" not in ip.user_ns


@pytest.mark.parametrize(
    ("cell", "fix"),
    [
        ("%stack set --drop b Ticket Fare", '--drop "Ticket Fare"'),
        ("%%stack --use Ticket Fare b\nm = Tree()", '--use "Ticket Fare"'),
        ("%%stack df target=y\nm = Tree()", "--target y"),
        ("%%stack df target = y\nm = Tree()", "--target y"),
        ("%%stack df target y\nm = Tree()", "--target y"),
        ("%%stack df --target = y\nm = Tree()", "Write --target y"),
        ("%%stack df --target y folds 3\nm = Tree()", "--folds 3"),
        ("%stack set meta greedy", "--meta greedy"),
        ("%%stack df \N{EM DASH}target y\nm = Tree()", "Write --target"),
        ("%%stack df --target y \N{EN DASH}folds 3\nm = Tree()", "Write --folds"),
        ("%%stack df --target y \\\n  --folds 3\nm = Tree()", "on one line"),
        ("%stack set --folds KFold(3, shuffle=True)", "`folds = KFold(3, shuffle=True)`"),
        ("%stack set --metric poisson", "neg_mean_poisson_deviance"),
        ("%stack\nm2 = GaussianNB()", "two percent signs"),
        ("%stack --use b\nm2 = make_pipeline(StandardScaler(), Tree())", "two percent signs"),
    ],
)
def test_a_mistake_in_the_header_gets_the_right_fix(ip, capsys, cell, fix):
    expect_error(ip, capsys, cell, fix)


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("seed = 7", "`--seed`"),
        ("target = 'b'", "`--target`"),
        ("random_state = 1", "`--seed`"),
        ("cv = 3", "`folds ="),
    ],
)
def test_a_variable_that_is_named_like_an_option_gets_a_note(ip, capsys, line, note):
    ip.run(f"%%stack\n{line}\nm = Tree()")
    assert note in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("cell", "added"),
    [
        ("%%stack\nseed = 7\nm = Tree(random_state=seed, max_depth=2)", ["m"]),
        ("%%stack\ncv = 3\nmodels = [('a', Tree())]\nm = StackingClassifier(models, cv=cv)", ["m"]),
        ("%%stack\nm = GaussianNB()\nm = make_pipeline(StandardScaler(), m)", ["m"]),
        ("%%stack\nm = []\nfor d in (1, 2):\n    one = Tree(max_depth=d)\n    m.append(one)", ["m_1", "m_2"]),
        ("%%stack\nkinds = [Tree, GaussianNB]\nm = [kind() for kind in kinds[1:]]", ["m_1"]),
        ("%%stack\nfrom sklearn.cluster import KMeans\nkm = KMeans(3)\nm = make_pipeline(km, GaussianNB())", ["m"]),
        ("%%stack\nm = {1: GaussianNB()}\nm[1] = make_pipeline(StandardScaler(), m[1])", ["m_1"]),
        ("%%stack\nm: Tree = Tree(max_depth=1)\n_later = [('a', Tree())]", ["m"]),
        ("%%stack\nscale = make_pipeline(StandardScaler())\nm = make_pipeline(scale, GaussianNB())", ["m"]),
        ("%stack\nmodel = GaussianNB()\nmodel.fit(df[['b']], df.y);", []),
    ],
)
def test_ordinary_python_is_no_mistake(ip, capsys, cell, added):
    ip.run(cell)
    assert "Note:" not in capsys.readouterr().out
    assert learners(ip) == ["first", *added]
    assert "m" not in ip.user_ns


def test_a_cell_that_fills_a_dict_of_the_notebooks_can_run_again(ip):
    ip.run("outer = {}")
    for _ in range(2):
        ip.run("%%stack\nouter['a'] = Tree(max_depth=1)\nouter")
    assert learners(ip) == ["first", "outer_a"]


def test_an_import_in_the_body_outlives_the_learner_that_takes_its_name(ip):
    ip.run("%%stack\nimport xgboost as xgb\nxgb = xgb.XGBClassifier(n_estimators=2)")
    assert (ip.user_ns["xgb"].__name__, learners(ip)) == ("xgboost", ["first", "xgb"])
