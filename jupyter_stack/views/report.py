"""One self-contained HTML file, for a reader who didn't build the stack. It holds no row of the data."""

import os
import platform
import sys
from pathlib import Path

from jupyter_stack.engine.origins import DISTRIBUTIONS, version_of
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import counted
from jupyter_stack.export.writing import destination, write_whole
from jupyter_stack.fitting.result import Result
from jupyter_stack.version import __version__
from jupyter_stack.views import specs
from jupyter_stack.views.diagnostic_specs import panels
from jupyter_stack.views.diagnostics import diagnose
from jupyter_stack.views.markup import render
from jupyter_stack.views.profiles import profile_of
from jupyter_stack.views.summary import Summary, correlations_of, summarize
from jupyter_stack.views.tables import Table, main_columns, metric_tables

_MOST_CHARTED = 40
_MOST_LISTED = 60


def write_report(result: Result, name: str, path: str | os.PathLike[str]) -> Path:
    file = destination(path, ".html", ".htm")
    return write_whole(file, report_html(result, name).encode())


def report_html(result: Result, name: str) -> str:
    summary = summarize(result, name)
    several = len(summary.learners) > 1
    matrices = [summary.correlations, correlations_of(result, residual=True)] if several else []
    diagnosed = diagnose(result)
    return render(
        "report",
        summary=summary,
        problem=_problem(result, summary),
        table=Table(main_columns(summary, with_run=False), summary.rows),
        metric_tables=metric_tables(summary),
        leaderboard=specs.leaderboard(summary, _MOST_CHARTED, 460),
        folds=specs.folds(summary, _MOST_CHARTED),
        weights=specs.weights(summary, _MOST_CHARTED, 400) if several else None,
        correlations=[specs.correlations(summary, matrix, _MOST_CHARTED, 300) for matrix in matrices],
        diagnosed=diagnosed.learner,
        diagnostics=panels(diagnosed),
        profiles=[profile_of(result, one) for one in (*(row.name for row in summary.learners), ENSEMBLE)],
        provenance=_provenance(result, name),
    )


def _listed(items: list[str]) -> str:
    rest = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(items[:_MOST_LISTED]) + rest


def _problem(result: Result, summary: Summary) -> list[tuple[str, str]]:
    data, options, metric = result.problem.data, result.declaration.options, summary.metric
    labels = [str(label) for label in data.target.labels]
    names = _listed([str(name) for name in data.features.names]) if data.features.form == "frame" else ""
    passed = options.passthrough
    facts = {
        "Predicts": f"{summary.goal} ({data.target.task})",
        "Classes": _listed(labels),
        "From": counted(summary.columns, "column") + (f": {names}" if names else ""),
        "Training rows": f"{summary.training_rows:,}",
        "Row weights": "" if options.weights is None else str(options.weights),
        "Validation": f"{summary.validation}; every score is on the same {counted(summary.scored_rows, 'holdout row')}",
        "Test rows": f"{summary.test_rows:,}, used only for scoring" if summary.test_rows else "",
        "Metric": f"{metric.title}; {'higher' if metric.higher_is_better else 'lower'} is better",
        "Threshold": summary.threshold or "",
        "Metalearner": f"{summary.meta_name}: {summary.meta_about}",
        "Passed through": "" if passed is None else _listed([str(name) for name in passed]) or "every column",
    }
    return [(title, text) for title, text in facts.items() if text]


def _provenance(result: Result, name: str) -> list[tuple[str, str]]:
    learners = [member.entry.learner for member in result.ladder.members.values() if member.entry.learner]
    packages = {package for learner in learners for package in learner.packages}
    libraries = sorted(packages - {"jupyter_stack", *sys.stdlib_module_names})
    return [
        ("Stack", name),
        ("Seed", str(result.declaration.options.seed)),
        ("Python", platform.python_version()),
        ("jupyter_stack", __version__),
        *((DISTRIBUTIONS.get(package, package), version_of(package)) for package in libraries),
    ]
