"""What a real kernel shows while fits run, and what is left of it afterwards."""

import pytest
from bs4 import BeautifulSoup
from kernels import eventually

SETUP = """
import os, time, random, numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
X, y = make_classification(200, 6, flip_y=0.2, random_state=0)
class Gated(GaussianNB):
    def fit(self, X, y):
        while not os.path.exists("go"):
            time.sleep(0.05)
        return super().fit(X, y)
class SlowToRefit(GaussianNB):
    def fit(self, X, y):
        time.sleep(1.0 if len(y) == 200 else 0.2)
        return super().fit(X, y)
"""


def shown(reply):
    return [content["data"] for content in reply.of("display_data", "update_display_data")]


@pytest.mark.parametrize("options", ["", "--metric f1 --threshold best"])
def test_progress_has_the_final_scores_of_the_learners_that_have_finished(kernels, tmp_path, options):
    kernel = kernels(SETUP)
    kernel.run(f"%%stack X y --folds 4 {options}\nbayes = GaussianNB()", "one")
    cell = "%%stack\ngated = Gated()\nlinear = LogisticRegression()"
    kernel.send(cell, "two")
    rows = {}
    while "linear" not in rows:
        html = kernel.client.get_iopub_msg(timeout=90)["content"].get("data", {}).get("text/html", "")
        rows = {row.td.text: row.select("td")[1].text for row in BeautifulSoup(html, "html.parser").select("tbody tr")}
    assert "<progress" in html
    (tmp_path / "work" / "go").touch()
    scores = kernel.value("stack.leaderboard.iloc[:, 0].drop(['gated', 'ensemble']).to_dict()")
    assert list(rows.items()) == [(name, f"{score:.4f}") for name, score in scores.items()]


def test_a_cell_that_is_stopped_leaves_the_scores_so_far(kernels):
    kernel = kernels(SETUP)
    request = kernel.send("%%stack X y\ngated = Gated()\nlinear = LogisticRegression()", "one")
    eventually(lambda: "so far: linear" in str(kernel.client.get_iopub_msg(timeout=90)["content"]))
    kernel.manager.interrupt_kernel()
    reply = kernel.wait(request)
    assert "5 finished fits kept" in reply.error
    assert "linear" in shown(reply)[-1]["text/html"]
    assert "<progress" not in shown(reply)[-1]["text/html"]


def test_a_console_gets_the_result_and_a_refit_shows_progress_that_then_goes(kernels):
    kernel = kernels(SETUP)
    outputs = kernel.run("%%stack X y\nslow = SlowToRefit()").of("display_data")  # a console ignores updates
    assert [one["data"]["text/plain"].split()[0] for one in outputs] == ["Fitting:", "slow"]
    *progress, last = shown(kernel.run("stack.predict(X)", "cell"))
    assert "<progress" in progress[0]["text/html"]
    assert last == {}
    assert shown(kernel.run("stack.predict(X)", "cell")) == []


def test_a_what_if_on_a_subshell_waits_for_the_running_cell(kernels, tmp_path):
    kernel = kernels(SETUP)
    kernel.run("%%stack X y\nbayes = GaussianNB()\nlinear = LogisticRegression()", "one")
    kernel.run("dashboard = stack.explore().jupyter_stack_live.dashboard", "two")
    client, folder = kernel.client, tmp_path / "work"
    client.control_channel.send(client.session.msg("create_subshell_request", {}))
    subshell = client.get_control_msg(timeout=60)["content"]["subshell_id"]
    request = kernel.send(
        "np.random.seed(1); drawn = []; open('started', 'w').close()\n"
        "while (not os.path.exists('go') or len(drawn) % 400) and len(drawn) < 10_000:\n"
        "    drawn.append(np.random.rand()); print('.', end=''); time.sleep(0.002)\n"
        "during = dashboard.line",
        "three",
    )
    eventually((folder / "started").exists)
    # ipykernel 7.1 hands a widget's own messages to a subshell, and later versions only sometimes.
    click = client.session.msg("execute_request", {"code": "dashboard.controls.meta.value = 'gbm'", "silent": True})
    click["header"]["subshell_id"] = subshell
    client.shell_channel.send(click)
    printed = ""
    while "Waiting for the kernel" not in str((message := client.get_iopub_msg(timeout=90))["content"]):
        printed += message["content"].get("text", "")
    (folder / "go").touch()
    printed += "".join(one["text"] for one in kernel.wait(request).of("stream"))
    eventually(lambda: kernel.value("dashboard.line") == "%stack set --meta gbm")
    assert kernel.value("(during, len(drawn))") == ("", len(printed))
    assert kernel.value("drawn == np.random.RandomState(1).rand(len(drawn)).tolist()")


@pytest.mark.parametrize("has_request", [True, False])
def test_a_shell_that_has_a_kernel_but_not_its_request_gets_the_result(shell, capsys, has_request):
    """As xeus-python's does."""
    shell.kernel = type("Kernel", (), {"get_parent": lambda self: {"metadata": None}} if has_request else {})()
    shell.run(SETUP)
    shell.run("%%stack X y\nbayes = GaussianNB()")
    assert "bayes has a holdout AUC" in capsys.readouterr().out
