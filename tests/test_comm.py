"""The kernel's side of the lab extension, on a real kernel."""

import json
import re
from pathlib import Path

import pytest

import jupyter_stack
from jupyter_stack.notebook.comm import COMM, MAX_DASHBOARDS, MAX_OUTDATED, MAX_RESULTS, MIME_TYPE, VERSION
from jupyter_stack.notebook.starter import frames, starter_cell
from jupyter_stack.sessions import session

EXTENSION = Path(__file__).parents[1] / "labextension"
SETUP = """\
import gc, pandas as pd
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from jupyter_stack.fitting.result import Result
X, y = make_classification(60, 4, random_state=0)
train = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
def alive():
    gc.collect()
    return sum(type(one) is Result for one in gc.get_objects())
"""
STACK = "%%stack train --target y --folds 2 --jobs 1 --seed {}\nbayes = GaussianNB()"


def said(reply):
    return [content["data"] for content in reply.of("comm_msg") if content["comm_id"] == COMM]


def ask(kernel, kind, version=VERSION, **args):
    """Everything that the kernel publishes in answer."""
    data = {"version": version, "kind": kind, "args": args, "id": "mine"}
    request = kernel.client.session.msg("comm_msg", {"comm_id": COMM, "data": data})
    kernel.client.shell_channel.send(request)
    messages = []
    while True:
        message = kernel.client.get_iopub_msg(timeout=180)
        if message["parent_header"].get("msg_id") == request["header"]["msg_id"]:
            if message["content"].get("execution_state") == "idle":
                return messages
            if message["content"].get("comm_id") == COMM:
                messages.append(message["content"]["data"])


def state(kernel):
    return ask(kernel, "hello")[0]["session"]


def result_of(reply):
    return reply.of("display_data", "update_display_data")[-1]["data"][MIME_TYPE]["result"]


def widgets(kernel):
    return kernel.value("len(__import__('comm').get_comm_manager().comms)")


def test_the_kernel_is_silent_until_an_extension_of_its_version_speaks(kernels):
    kernel = kernels("%reload_ext jupyter_stack")
    assert ask(kernel, "hello", version=VERSION + 1) == [{"version": VERSION, "kind": "refusal"}]
    replies = [kernel.run(SETUP), *(kernel.run(STACK.format(seed), f"cell {seed}") for seed in (0, 1, 0))]
    assert not any(reply.of("comm_open", "comm_msg") for reply in replies)
    assert kernel.value("alive()") == 2  # of the cell that ran last, and of the end of the notebook
    first, second, third = map(result_of, replies[1:])
    assert first == third != second

    assert state(kernel)["results"] == [first]
    message = said(kernel.run("stack.add(other=GaussianNB(var_smoothing=1));"))[-1]
    assert {one["name"] for one in message["session"]["stacks"][0]["summary"]["learners"]} >= {"bayes", "other"}
    assert said(kernel.run("1 + 1")) == []
    assert ask(kernel, "dashboard", result=second, cell="") == [
        {"version": VERSION, "kind": "reply", "id": "mine", "value": None}
    ]
    assert "'nothing'" in ask(kernel, "report", stack="nothing")[-1]["error"]


def test_the_results_and_widgets_that_the_kernel_keeps_are_bounded(kernels):
    kernel = kernels()
    assert state(kernel) == {"results": [], "dashboards": {}, "stacks": [], "cells": [], "cache": None}
    assert not kernel.value("'pandas' in __import__('sys').modules")
    kernel.run(SETUP)

    counts = []
    for seed in range(3):
        ask(kernel, "dashboard", result=result_of(kernel.run(STACK.format(seed), "the same")), cell="the same")
        counts.append((widgets(kernel), kernel.value("alive()")))
    assert counts == [(counts[0][0], 1)] * 3
    assert counts[0][0] > 10

    shown = []
    for cell in range(MAX_OUTDATED + 2):
        kernel.run("train = train[1:]")
        shown.append(result_of(kernel.run(STACK.format(0), f"with data {cell}")))
    assert state(kernel)["results"] == shown[1:]

    shown = [
        result_of(kernel.run(f"%stack set --threshold 0.{cell + 10}", str(cell))) for cell in range(MAX_RESULTS + 1)
    ]
    assert set(state(kernel)["results"]) == set(shown[1:])
    assert kernel.value("alive()") == MAX_RESULTS

    for result in [*shown[1 : MAX_DASHBOARDS + 1], shown[1], shown[-1]]:
        ask(kernel, "dashboard", result=result, cell="")
    assert set(map(str.strip, state(kernel)["dashboards"])) == {shown[1], *shown[3 : MAX_DASHBOARDS + 1], shown[-1]}
    assert widgets(kernel) - 1 == (counts[0][0] - 1) * MAX_DASHBOARDS


@pytest.mark.parametrize(
    ("target", "column", "task"),
    [
        ("none", "Status", "classification"),
        ('two\nlines "--x" #', "Price", "regression"),
        (7, "Status", "classification"),
    ],
)
def test_the_starter_cell_runs_as_it_is_and_replaces_nothing(shell, credit, target, column, task):
    shell.user_ns.update(rows=credit.head(80).rename(columns={column: target}), stack="mine", _hidden=credit)
    (frame,) = frames(shell.user_ns)
    assert str(target) in frame["columns"]
    shell.run(starter_cell(shell.user_ns, "rows", str(target), []).replace("\n", " --folds 2 --jobs 1\n", 1))
    made = session()["rows_stack"]._state.problem.data.target
    assert (made.name, made.task, shell.user_ns["stack"]) == (target, task, "mine")
    assert "--name rows_stack_2\n" in starter_cell(shell.user_ns, "rows", str(target), [])


def test_the_extension_and_the_package_agree_on_names_and_versions():
    constants = dict(re.findall(r"export const ([A-Z_]+) = '?(.*?)'?;", (EXTENSION / "src/protocol.ts").read_text()))
    assert constants == {"VERSION": str(VERSION), "MIME_TYPE": MIME_TYPE, "COMM": COMM}
    assert json.loads((EXTENSION / "dist/package.json").read_text())["version"] == jupyter_stack.__version__
