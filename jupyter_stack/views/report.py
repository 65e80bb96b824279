"""One self-contained HTML file, for a reader who didn't build the stack. It holds no row of the data."""

import os
import platform
import sys
import uuid
from importlib import metadata
from pathlib import Path

from jupyter_stack.engine.origins import version_of
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import StackError, counted
from jupyter_stack.fitting.result import Result
from jupyter_stack.views import specs
from jupyter_stack.views.diagnostic_specs import panels
from jupyter_stack.views.diagnostics import diagnose
from jupyter_stack.views.markup import render
from jupyter_stack.views.profiles import profile_of
from jupyter_stack.views.summary import Summary, correlations_of, summarize
from jupyter_stack.views.tables import Table, main_columns, metric_tables

_MOST_CHARTED = 40
_MOST_LISTED = 60
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn"}


def write_report(result: Result, name: str, path: str | os.PathLike[str]) -> Path:
    file = _checked(path)
    page = report_html(result, name)
    draft = file.with_name(f".{uuid.uuid4().hex}.part")
    try:
        try:
            draft.write_text(page, encoding="utf-8")
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StackError(f"the report can't be written to {file}: {error.strerror or error}.") from error
    return file


def _checked(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise StackError(f"the report needs a file's name, such as 'report.html', not a {type(path).__name__}.")
    file = Path(path).expanduser()
    if os.path.isdir(file):
        raise StackError(f"{file} is a folder. Name a file, such as {file / 'report.html'}.")
    # This also keeps a slip from replacing a notebook or a data file.
    if file.suffix.lower() not in (".html", ".htm"):
        raise StackError(f"the report is HTML, so its name ends in .html: try {file.with_suffix('.html')}.")
    if not os.path.isdir(file.parent):
        raise StackError(f"there is no folder {file.parent} to write the report in. Create it, or choose another.")
    return file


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
        ("jupyter_stack", metadata.version("jupyter_stack")),
        *((_DISTRIBUTIONS.get(package, package), version_of(package)) for package in libraries),
    ]
