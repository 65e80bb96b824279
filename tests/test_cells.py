"""A cell sees the stack that the cells above it declare, however the notebook was edited."""

import copy
import gc
import os
import weakref

import numpy as np
import pytest
from editor import FRONT_ENDS, Editor
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test
from kit import frame, tree
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from jupyter_stack import Stack, StackError, load

VARIABLES = {"df": frame(rows=60), "df2": frame(rows=80, seed=1), "Stack": Stack, "copy": copy, "tree": tree}
START = "%%stack df --target y --folds 2\na = tree(2, 1)\nb = tree(2, 2)"
WITH_IDS = FRONT_ENDS[:3]
TELLS_DELETIONS = FRONT_ENDS[:2]


@pytest.fixture
def new_editor(shell, monkeypatch):
    monkeypatch.setattr("jupyter_stack.views.output.as_html", lambda *arguments: "")  # the text has the same numbers
    monkeypatch.setattr("jupyter_stack.views.output.warm_up", lambda: None)
    shell.run("%config StackMagics.jobs = 1")
    return lambda front_end="extension", **more: Editor(shell, front_end, VARIABLES | more)


LEARNERS = st.dictionaries(st.sampled_from("abcd"), st.integers(1, 3), min_size=1, max_size=2)


@st.composite
def starts(draw, name):
    data, learners = draw(st.sampled_from(["df", "df2"])), draw(LEARNERS)
    calls = [f"{learner} = tree(2, {depth})" for learner, depth in learners.items()]
    if draw(st.integers(0, 3)) == 0:
        return f"{name} = Stack({data}, target='y', folds=2).add({', '.join(calls)})"
    return "\n".join([f"%%stack {data} --target y --folds 2 --name {name}", *calls])


@st.composite
def sources(draw):
    name = draw(st.sampled_from(["stack", "stack", "other"]))
    calls = [f"{learner} = tree(2, {depth})" for learner, depth in draw(LEARNERS).items()]
    option, value = draw(st.sampled_from([("metric", "logloss"), ("meta", "average"), ("drop", "a"), ("seed", 1)]))
    dropped = draw(st.sampled_from("aab"))
    read = f"print({name}.leaderboard.drop(columns='fit_seconds'), {name}.predict_proba(df[:2]))"
    choices = [
        "\n".join([f"%%stack --name {name}", *calls]),
        "\n".join([f"%%stack --name {name} --{option} {value}", *calls]),
        f"%stack set --{option} {value} --name {name}",
        f"%stack drop {dropped} --name {name}",
        f"{name}.add({', '.join(calls)});",
        f"{name}.set({option}={value!r});",
        f"{name}.drop({dropped!r}).add({calls[0]});",
        f"%stack show --name {name}",
        read,
        f"alias = {name}\nprint(list(alias.level_one))",
        "# nothing",
        draw(starts(name)),
    ]
    return draw(st.sampled_from(choices))


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_after_any_edits_the_outputs_are_those_of_a_fresh_kernel(new_editor, front_end):
    fresh_runs = {}
    final = "[one.leaderboard.drop(columns='fit_seconds').to_csv() for one in (stack, other)]"

    def fresh(cells):
        """Each cell's result, then the final stacks. With no ids, declarations simply apply as they run."""
        if cells not in fresh_runs:
            editor = new_editor("no ids")
            for source in cells:
                editor.insert(source)
            results = [ran.result for ran in editor.run_all()]
            fresh_runs[cells] = [*results, editor.console(f"print({final})").result]
        return fresh_runs[cells]

    # Without the extension the kernel can't know of a cell's place, or that a stack's very first cell has gone.
    anywhere, first_edited = front_end == "extension", 0 if front_end in TELLS_DELETIONS else 2
    places = st.integers(0, 11)
    compared = []

    class Notebook(RuleBasedStateMachine):
        @initialize(first=starts("stack"), second=starts("other"), more=st.lists(sources(), max_size=3))
        def start(self, first, second, more):
            self.editor, self.ran = new_editor(front_end), {}
            for source in (first, second, *more):
                self.add(source, None)
            self.run_all()

        def cell(self, place, first=0):
            cells = list(self.editor.cells)[first:]
            return cells[-1 - place % len(cells)]

        def attempt(self, cell):
            ran = self.editor.attempt(cell)
            self.ran[cell] = None if ran.error else self.editor.cells[cell]
            return ran

        def add(self, source, place):
            at = len(self.editor.cells) - place % len(self.editor.cells) if anywhere and place else None
            cell = self.editor.insert(source, at)
            if not anywhere:  # its first run gives it its place
                self.attempt(cell)

        @rule(source=sources(), place=places)
        def insert(self, source, place):
            self.add(source, place)

        @rule(copied=places, place=places)
        def paste(self, copied, place):
            self.add(self.editor.cells[self.cell(copied)], place)

        @precondition(lambda self: len(self.editor.cells) > 2)
        @rule(place=places, source=sources(), run=st.booleans())
        def edit(self, place, source, run):
            self.editor.cells[self.cell(place, first_edited)] = source
            if run:
                self.run(list(self.editor.cells)[::-1].index(self.cell(place, first_edited)))

        @rule(place=st.integers(0, 1), data=st.data())
        def start_otherwise(self, place, data):
            self.editor.cells[list(self.editor.cells)[place]] = data.draw(starts(["stack", "other"][place]))

        @precondition(lambda self: len(self.editor.cells) > 2)
        @rule(place=places)
        def delete(self, place):
            self.editor.delete(self.cell(place, first_edited))

        @precondition(lambda self: anywhere)
        @rule(place=places, to=places)
        def move(self, place, to):
            self.editor.move(self.cell(place), len(self.editor.cells) - 1 - to % len(self.editor.cells))

        @rule(place=places)
        def run(self, place):
            cell, cells = self.cell(place), self.editor.cells
            above = list(cells)[: list(cells).index(cell)]
            is_ready = anywhere and all(self.ran.get(one) == cells[one] for one in above)
            ran = self.attempt(cell)
            if is_ready:
                expected = fresh(tuple(cells[one] for one in (*above, cell)))[:-1]
                if len(expected) > len(above):  # or else a restart wouldn't get this far
                    assert ran.result == expected[-1]
                    compared.append("one cell")

        @rule()
        def run_all(self):
            *expected, stacks = fresh(tuple(self.editor.cells.values()))
            for cell, result in zip(list(self.editor.cells), expected, strict=False):
                assert self.attempt(cell).result == result
            if "it fails" not in expected:
                assert self.editor.console(f"print({final})").result == stacks
                compared.append("all")
            elif len(expected) > 2 and len(self.editor.cells) > 2:  # as its author would, so that the search goes on
                self.editor.delete(list(self.editor.cells)[len(expected) - 1])
                self.run_all()

    examples = int(os.environ.get("EXAMPLES", 40 if anywhere else 15))
    limits = settings(
        max_examples=examples, stateful_step_count=20, derandomize=True, deadline=None, database=None,
        suppress_health_check=list(HealthCheck),
    )  # fmt: skip
    run_state_machine_as_test(Notebook, settings=limits)
    assert compared.count("all") > examples
    assert "one cell" in compared or not anywhere


@pytest.mark.parametrize("front_end", WITH_IDS)
@pytest.mark.parametrize("instead", [None, "# %%stack\n# c = tree(2, 3)", "%%stack\n", "%%stack", " "])
def test_a_learner_that_is_no_longer_written_is_not_in_the_saved_file(new_editor, front_end, instead, tmp_path):
    editor = new_editor(front_end, path=tmp_path / "m.stack")
    cells = [
        editor.add(one) for one in (START, "%%stack\nc = tree(2, 3)", "%%stack\nd = tree(2, 4)", "stack.save(path)")
    ]
    if instead is None:
        editor.delete(cells[1])
    else:
        editor.cells[cells[1]] = instead
    assert not any(ran.error for ran in editor.run_all())
    plain = Stack(VARIABLES["df"], target="y", folds=2).add(a=tree(2, 1), b=tree(2, 2), d=tree(2, 4))
    assert editor.learners() == ["a", "b", "d"]
    np.testing.assert_array_equal(load(tmp_path / "m.stack").predict_proba(frame()), plain.predict_proba(frame()))


@pytest.mark.parametrize("front_end", TELLS_DELETIONS)
def test_a_lower_cells_learners_follow_an_upper_cells_data_when_they_are_read(new_editor, front_end):
    editor = new_editor(front_end, folds=StratifiedKFold(3))
    first, _, reader = (editor.add(one) for one in (START, "%%stack\nc = tree(2, 3)", "seen = stack.level_one"))
    assert "\nc " not in editor.run(first, "%%stack df2 --target y\nfolds = folds\na = tree(2, 1)").text
    assert editor.value("stack.last_run.fitted") == 3
    editor.run(reader)
    X, y = VARIABLES["df2"].drop(columns="y"), VARIABLES["df2"].y
    expected = cross_val_predict(tree(2, 3), X, y, cv=StratifiedKFold(3), method="predict_proba")[:, 1]
    assert editor.value("list(seen)") == ["a", "c"]
    np.testing.assert_allclose(editor.value("seen.c"), expected)


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_cells_can_be_rewritten_for_another_task(new_editor, front_end):
    editor = new_editor(front_end)
    for source in (START, "%%stack --use a b\nc = tree(2, 3)", "%%stack\nd = tree(2, 4)\nmeta = {'a': 1, 'd': 2}"):
        editor.add(source)
    rewritten = [
        "%%stack df --target a --drop b\nr = tree(0)",
        "%%stack --use c\ns = tree(0)",
        "%%stack\nt = tree(0, 1)",
    ]
    editor.cells = dict(zip(editor.cells, rewritten, strict=True))
    assert [ran.error for ran in editor.run_all()] == [None] * 3
    assert editor.value("stack.leaderboard.columns[0]") == "rmse"
    assert editor.learners() == ["r", "s", "t"]


def test_a_front_end_that_hides_deletions_forgets_lower_cells_and_says_so_once(new_editor):
    editor = new_editor("ids only")
    sources = (START, START.replace("--folds", "--name other --folds"), "stack.weights", "%%stack\nc = tree(2, 3)")
    first, _, reader, adder = map(editor.add, sources)
    editor.add("%%stack --name other\nd = tree(2, 3)")
    predict = editor.add("stack.predict(df)")
    editor.run(reader)
    assert editor.learners() == ["a", "b", "c"]
    editor.run(first)
    assert (editor.learners(), editor.learners("other")) == (["a", "b"], ["a", "b", "d"])
    [warning] = editor.run(predict).warnings
    assert "leaves out the cell that declares 'c'" in warning
    assert editor.run(predict).warnings == []
    editor.run(first)
    editor.run(adder)
    assert (editor.run(predict).warnings, editor.learners()) == ([], ["a", "b", "c"])


def test_a_cell_that_fails_keeps_what_it_declared_and_a_prediction_says_so(new_editor):
    editor = new_editor()
    first, second, predict = map(editor.add, (START, "%%stack\nc = tree(2, 3)", "stack.predict(df)"))
    assert editor.attempt(second, "%%stack\nc = tree(2, -1)").error
    assert "earlier version of the cell that declares 'c'" in editor.run(predict).warnings[0]
    assert editor.attempt(first, START.replace("df", "absent")).error
    assert editor.learners() == ["a", "b", "c"]


@pytest.mark.parametrize("call", ["stack = Stack(df, target='y', folds=2)", "stack.set(seed=1)"])
def test_a_python_cell_that_fails_part_of_the_way_loses_no_learner(new_editor, call):
    editor = new_editor()
    source = f"{call}\nstack.add(x=tree(2, 1))\nstack.add(y=tree(2, 2))"
    _, cell, show = map(editor.add, (START, source, "%stack show"))
    assert editor.attempt(cell, source.replace("2, 2", "2, -2")).error
    assert editor.learners()[-2:] == ["x", "y"]
    assert "holds an earlier version" in " ".join(editor.run(show).text.split())
    assert editor.attempt(cell, source.replace("y=", "z=") + "\n1 / 0").error
    assert editor.learners()[-2:] == ["x", "z"]


def test_an_error_says_which_upper_cell_it_is_about(new_editor):
    editor = new_editor()
    first, _, last = map(editor.add, (START, "%%stack\nmeta = {'a': 1}", "%stack set --seed 1"))
    assert (
        "learner 'a' is from the cell above that begins: %%stack df"
        in editor.attempt(last, "%%stack\nr = tree(0)").text
    )
    editor.run(first, START.replace("a =", "renamed ="))
    assert "`meta` is from the cell above that begins: %%stack meta" in editor.attempt(last, "%stack set --seed 1").text


def test_without_the_extension_a_cell_that_undo_brings_back_has_its_place(new_editor):
    editor = new_editor("reports deletions")
    _, cell, reader = map(editor.add, (START, "%%stack\nc = tree(2, 3)", "print(*stack.level_one)"))
    source = editor.delete(cell)
    assert editor.run(reader).result == "a b"
    editor.run(cell, source)
    assert editor.run(reader).result == "a b c"


def test_a_cell_that_no_longer_suits_those_above_is_named_until_it_has_run(new_editor):
    editor = new_editor()
    first, drop, last = map(editor.add, (START, "%stack drop b", "%%stack\nc = tree(2, 3)"))
    editor.run(first, START.replace("b =", "renamed ="))
    assert "the cell that drops 'b' no longer suits" in editor.attempt(last).text
    assert "no learner 'b'" in editor.attempt(drop).text
    editor.run(last)
    assert editor.learners() == ["a", "renamed", "c"]


def test_undo_brings_back_what_a_deleted_cell_declared(new_editor):
    editor = new_editor()
    *_, cut, _ = map(editor.add, (START, "%%stack\nc = tree(2, 3)", "%%stack\nd = tree(2, 4)"))
    source = editor.delete(cut)
    assert editor.learners() == ["a", "b", "d"]
    editor.cells[cut] = source
    editor.add("seen = list(stack.level_one)")
    assert editor.value("seen") == ["a", "b", "d", "c"]


@pytest.mark.parametrize("front_end", TELLS_DELETIONS)
def test_a_cell_above_a_stacks_first_is_told_why_it_has_none(new_editor, front_end):
    editor = new_editor(front_end)
    upper = editor.add("pass")
    editor.add(START)
    for source in ("stack.weights", "%%stack\nc = tree(2, 3)"):
        text = editor.attempt(upper, source).text
        assert "started by a cell below this one" in text
        assert ("restart the kernel" in text) == (front_end != "extension")
    assert editor.learners() == ["a", "b"]


def test_stacks_in_a_dict_follow_their_cells_and_one_that_was_set_aside_stays(new_editor):
    editor = new_editor()
    editor.add("runs = []")
    first = editor.add("s = Stack(df, target='y', folds=2)\nmany = {k: Stack(df, target='y', seed=k) for k in (0, 1)}")
    adder = editor.add("for one in (s, *many.values()): one.add(a=tree(2, 1))")
    editor.run(adder, "for one in (s, *many.values()): one.add(b=tree(2, 1))")
    assert [editor.learners(name) for name in ("s", "many[0]", "many[1]")] == [["b"]] * 3
    editor.add("runs.append(s); branch = copy.copy(s).add(c=tree(2, 2))")
    editor.run(first, "s = Stack(df2, target='y', folds=2)")
    assert editor.value("[one.level_one.shape for one in (s, runs[0], branch)]") == [(80, 1), (60, 1), (60, 2)]


def test_magics_go_on_with_whichever_stack_the_variable_is_given(new_editor):
    editor = new_editor()
    editor.add("one, two = (Stack(data, target='y', folds=2).add(a=tree(2, 1)) for data in (df, df2))")
    choice = editor.add("stack = one")
    editor.add("%%stack\nb = tree(2, 2)")
    editor.run(choice, "stack = two")
    assert (editor.learners("one"), editor.learners("two")) == (["a"], ["a", "b"])


def test_a_variable_that_a_lower_cell_reuses_or_deletes_does_not_stop_run_all(new_editor):
    editor = new_editor()
    *_, last = map(editor.add, (START, "%%stack\nc = tree(2, 3)", "stack = stack.model"))
    assert not any(ran.error for ran in editor.run_all())
    assert editor.value("type(stack).__name__") == "StackedClassifier"
    editor.cells[last] = "del stack"
    assert not any(ran.error for ran in editor.run_all())
    assert "There is no stack" in editor.console("%stack list").text


def test_an_audit_is_seen_only_below_its_cell_and_until_the_next_change(new_editor):
    editor = new_editor()
    sources = (START, "%stack show", "%stack audit --folds 2", "%stack show", "%stack drop b")
    first, above, _, below, drop = map(editor.add, sources)
    editor.run(first)
    assert ["audit AUC" in editor.run(cell).text for cell in (below, above, drop)] == [True, False, False]


def test_auto_chooses_again_for_the_data_above_it(new_editor, monkeypatch):
    from jupyter_stack.learners import portfolio

    choices = portfolio.choices
    monkeypatch.setattr(portfolio, "choices", lambda *shape, **how: choices(*shape, **how)[:1])
    editor = new_editor()
    first, _ = map(editor.add, (START, "%stack auto"))
    editor.run(first, "%%stack df --target a --folds 2\nr = tree(0)")
    assert editor.learners() == ["r", "auto_linear"]
    assert editor.value("stack.leaderboard.columns[0]") == "rmse"


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_a_stack_that_no_cell_declares_any_more_is_freed(new_editor, front_end):
    editor = new_editor(front_end)
    cell = editor.add(START)
    result = weakref.ref(editor.value("stack._result"))
    editor.run(cell, START.replace("df", "df2"))
    gc.collect()
    assert result() is None


def test_a_column_that_the_frame_has_gained_is_explained(new_editor):
    editor = new_editor(df=frame())
    editor.add(START)
    editor.add("df['Age'] = 1.5")
    error = editor.attempt(editor.insert("%%stack --use Age\nc = tree(2, 3)")).error
    assert isinstance(error, StackError)
    assert "no column 'Age'" in str(error)
    assert "older copy" in str(error)
    assert "run the cell that names it again" in str(error)
