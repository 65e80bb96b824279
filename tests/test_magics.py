import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kit import frame, linear

from jupyter_stack import Stack, StackError, session
from jupyter_stack.engine.runtime import shared_runtime
from jupyter_stack.notebook.header import parse, split
from jupyter_stack.options import CELL_OPTIONS, OPTIONS, flag, quoted

KNOWN = OPTIONS | CELL_OPTIONS


@pytest.fixture
def ip(shell):
    shell.user_ns.update(df=frame(), new=frame(seed=1))
    shell.run(
        "from sklearn.tree import DecisionTreeClassifier as Tree\n"
        "from sklearn.linear_model import LogisticRegression, Ridge\n"
        "from sklearn.model_selection import KFold\n"
        "from sklearn.metrics import get_scorer"
    )
    return shell


def names(ip, stack="stack"):
    return list(ip.user_ns[stack].level_one)


def test_the_body_is_python_and_only_learners_and_settings_stay_inside(ip):
    ip.run("outer = Tree(max_depth=1)\nfolds = 'mine'")
    cell = """%%stack df --target y
import sklearn.tree as tree
depths = [2, 3]
by_depth = {depth: Tree(max_depth=depth) for depth in depths}
listed = [Tree(max_depth=d + len(depths)) for d in depths]
tree = tree.ExtraTreeClassifier()
_helper = Tree()
outer
meta = LogisticRegression()
folds = KFold(3)
metric = get_scorer("recall")
"""
    for _ in range(2):
        ip.run(cell)
    stack = ip.user_ns["stack"]
    assert names(ip) == ["by_depth_2", "by_depth_3", "listed_1", "listed_2", "tree", "outer"]
    assert (stack.last_run.fitted, stack.last_run.cached) == (0, 18)
    assert stack.leaderboard.columns[0] == "recall_score"
    assert stack.refit_model("ensemble").coef_.shape == (1, 6)
    assert ip.user_ns["depths"] == [2, 3]
    assert ip.user_ns["folds"] == "mine"
    assert not {"by_depth", "listed", "meta", "metric"} & ip.user_ns.keys()
    assert not hasattr(ip.user_ns["outer"], "tree_")
    assert session()["stack"] is stack


def test_a_learner_can_take_its_modules_name_again_and_again(ip):
    ip.run("import xgboost as xgb")
    for _ in range(2):
        ip.run("%%stack df --target y\nxgb = xgb.XGBClassifier(n_estimators=2)")
    assert ip.user_ns["xgb"].__name__ == "xgboost"


def test_cells_add_replace_and_start_afresh(ip):
    ip.run("%%stack df --target y --folds 3\na = Tree(max_depth=1)\nb = Tree(max_depth=2)")
    ip.run("%%stack --metric logloss\nb = Tree(max_depth=3)\nc = Tree(max_depth=4)")
    stack = ip.user_ns["stack"]
    assert (names(ip), stack.last_run.fitted, stack.refit_model("b").max_depth) == (["a", "b", "c"], 6, 3)
    ip.run("%stack drop a")
    ip.run("%stack set --metric none --meta=average")
    assert (stack.leaderboard.columns[0], stack.weights.tolist()) == ("auc", [0.5, 0.5])
    ip.run("%%stack df --target y --name other\nd = Tree()")
    assert ip.run_cell("%stack list").result.learners.to_dict() == {"stack": 2, "other": 1}
    ip.run("%%stack df --target y\ne = Tree()")
    assert names(ip) == ["e"]


def test_cells_go_on_with_a_stack_made_in_python(ip):
    ip.user_ns["stack"] = Stack(frame(), target="y").add(a=ip.user_ns["Tree"]())
    ip.run("%%stack\nb = LogisticRegression()")
    assert names(ip) == ["a", "b"]


def test_the_header_takes_labels_quotes_variables_and_literal_names(ip):
    ip.run("X = df.drop(columns='y').set_axis(['a b', '$x', 'none', 3, 'e#'], axis=1); y = df.y; cols = ['e#', 3]")
    ip.run("""%%stack X y --test X y --features 'a b' $x "none" @cols --drop 3 --positive 0 #!\nt = Tree()""")
    stack = ip.user_ns["stack"]
    assert stack.refit_model("t").feature_names_in_.tolist() == ["a b", "$x", "none", "e#"]
    assert stack.leaderboard.test_auc["t"] == 1
    assert stack.level_one.t[ip.user_ns["y"] == 0].mean() > 0.5


def test_a_stack_holds_its_data_and_globals_as_declared_and_says_when_they_differ(ip, capsys):
    ip.run(
        "from sklearn.pipeline import make_pipeline\nfrom sklearn.preprocessing import FunctionTransformer\n"
        "keep = ['a']"
    )
    ip.run("%%stack df --target y\npart = make_pipeline(FunctionTransformer(lambda X: X[keep]), Tree())")
    assert "differs" not in capsys.readouterr().out
    ip.run("df.loc[0, 'a'] = 99; keep.append('b')")
    ip.run("%%stack\nother = Tree()")
    assert "'df' has changed, and differs" in " ".join(capsys.readouterr().out.split())
    assert ip.user_ns["stack"].last_run.cached == 5
    assert ip.user_ns["stack"].refit_model("part").estimator[-1].n_features_in_ == 1


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("%%stack dff --target y\nb = Tree()", "no variable 'dff'. Did you mean 'df'"),
        ("%%stack df --targt y\nb = Tree()", "Did you mean '--target'"),
        ("%%stack df --target Y\nb = Tree()", "no column 'Y' for --target. Did you mean 'y'"),
        ("%%stack df\nb = Tree()", "no target"),
        ("%%stack --folds five\nb = Tree()", "--folds takes a whole number"),
        ("%%stack --use aa\nb = Tree()", "Did you mean 'a'"),
        ("%%stack --name df\nb = Tree()", "no stack 'df'"),
        ("%%stack df --target y --name new\nb = Tree()", "won't be overwritten"),
        ("%%stack\nb = Ridge()", r"'b' \(line 2\) is a regressor"),
        ("%%stack\n\nok = Tree(max_depth=2)\nb = Tree(max_depth=-1)", r"'b' \(line 4\) failed on fold 0: .*max_depth"),
        ("%%stack\nblender = Tree()", "`meta = "),
        ("%%stack\nb = Tree", "Make an instance"),
        ("%%stack\nTree()", "has no name"),
        ("%%stack --folds 3\nfolds = KFold(4)", "Keep one"),
        ("%stack drop frist", "Did you mean 'first'"),
        ("%stack sett", "Did you mean 'set'"),
        ("%stack df --target y", "two percent signs"),
        ("%stack set --target 'y", "quote is not closed"),
        ("%stack set --cv 3", "Did you mean '--folds'"),
        ("%stack set --target y cv=3", "written as --folds 3"),
        ("%stack set --drop a,c", "spaces, not commas"),
        ("%stack set --test 0.2", "a frame, not a share"),
        ("%%stack df y\nb = Tree()", "Write --target y"),
        ("%%stack auto df\nb = Tree()", "one percent sign"),
        ("%%stack absent\nb = Tree()", "The frames are 'df'"),
    ],
)
def test_a_mistake_is_short_names_the_cause_and_changes_nothing(ip, capsys, cell, message):
    ip.run("%%stack df --target y\nfirst = Tree()")
    capsys.readouterr()
    with pytest.raises(StackError, match=message):
        ip.run(cell)
    assert len(capsys.readouterr().out.splitlines()) <= 3
    assert names(ip) == ["first"]
    assert "b" not in ip.user_ns


def test_a_failed_cell_loses_no_finished_fit(ip):
    with pytest.raises(StackError, match="The other learner is cached"):
        ip.run("%%stack df --target y\nbad = Tree(max_depth=-1)\nok = Tree()")
    assert "stack" not in ip.user_ns
    ip.run("%%stack df --target y\nok = Tree()")
    assert ip.user_ns["stack"].last_run.fitted == 0


def test_config_sets_the_cache_and_clear_removes_only_our_files(ip, tmp_path, capsys):
    ip.run(f"%config StackMagics.cache_dir = {str(tmp_path)!r}\n%config StackMagics.cache_size = '5 MB'")
    ip.run("%config StackMagics.jobs = 1")
    ip.run("%%stack df --target y\na = Tree()")
    mine = [tmp_path / "notes.txt", tmp_path / "fits" / "notes.fit"]
    for file in mine:
        file.write_text("mine")
    capsys.readouterr()
    ip.run("%stack cache")
    assert f"{tmp_path}: 22 entries" in capsys.readouterr().out
    ip.run("%stack cache clear")
    assert "0 entries, 0 B of at most 5 MB" in capsys.readouterr().out
    assert all(file.exists() for file in mine)
    assert shared_runtime().cores(None) == 1


def test_reloading_and_resetting_do_no_harm(ip):
    ip.run("%%stack df --target y\na = Tree()")
    ip.run("%load_ext jupyter_stack\n%reload_ext jupyter_stack\n%reset -f")
    ip.run("%%stack\nfrom sklearn.naive_bayes import GaussianNB\nb = GaussianNB()")
    assert names(ip) == ["a", "b"]


def test_the_help_lists_every_option(ip, capsys):
    ip.run("%%stack?")
    shown = capsys.readouterr().out
    assert all(f"{flag(name)} {option.metavar}" in shown for name, option in KNOWN.items())
    assert "mean_per_class_error" in shown
    assert all(f"\n{name}\n" in Stack.__doc__ for name in OPTIONS)


def test_loading_the_extension_imports_nothing_slow_and_stack_needs_no_ipython():
    loading = "import IPython; IPython.InteractiveShell().run_line_magic('load_ext', 'jupyter_stack')"
    using = "from jupyter_stack import Stack"
    for code, absent in ((loading, {"pandas", "sklearn", "altair", "ipywidgets"}), (using, {"IPython", "altair"})):
        loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
        assert not absent & set(loaded.split())


PIECES = [
    *map(flag, KNOWN),
    "none",
    "@df",
    "@n",
    "@cols",
    "df",
    "n",
    "0.2",
    "-1",
    "nan",
    "1e999",
    "y",
    "best",
    "'",
    '"',
    "=",
]


@settings(derandomize=True, deadline=None, max_examples=600, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=6).map(" ".join))
def test_any_header_gives_options_or_a_stack_error(line):
    data = frame(rows=20)
    try:
        options = parse(line, KNOWN, {"df": data, "n": 3, "cols": ["a", ["b"]]}).options
        stack = Stack(data, **{"target": "y"} | {name: value for name, value in options.items() if name in OPTIONS})
    except StackError as error:
        assert str(error)  # noqa: PT017
    else:
        assert len(stack.fold_assignment) >= 20


@settings(derandomize=True, deadline=None, database=None)
@given(st.text())
def test_a_quoted_name_is_read_back_as_itself(name):
    [word] = split(quoted(name))
    assert (word.text, word.is_flag) == (name, False)


def test_the_header_gives_what_the_keywords_do(shell):
    data = frame(0).assign(y=lambda d: d.y.abs(), w=np.arange(200) % 3 + 1, t=np.arange(200) // 4)
    shell.user_ns.update(data=data, learner=linear(0))
    shell.run(
        "%%stack data --target y --task regression --weights w --transform log1p --time t --gap 2 --meta-folds 3 "
        "--passthrough --predict-with refit\nlearner"
    )
    same = Stack(data, target="y", weights="w", transform="log1p", time="t", gap=2, meta_folds=3, passthrough=True).add(
        learner=linear(0)
    )
    assert same.last_run.fitted == 0
    np.testing.assert_array_equal(shell.user_ns["stack"].predict(data), same.predict(data))
    shell.run("%stack auto --time-limit 0.001")
    assert list(shell.user_ns["stack"].weights.index) == ["learner", "auto_linear"]


def test_a_cell_that_is_interrupted_while_it_draws_changes_nothing(shell, monkeypatch):
    shell.user_ns.update(data=frame(), learner=linear())
    shell.run("%%stack data --target y\nfirst = learner")

    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("jupyter_stack.notebook.commands.bundle", interrupted)
    for cell in ("%%stack\nsecond = learner", "%%stack data --target y\nsecond = learner"):
        assert not shell.run_cell(cell).success
        assert list(shell.user_ns["stack"].weights.index) == list(session()["stack"].weights.index) == ["first"]
