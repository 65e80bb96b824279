"""What is shown while fits run."""

from html import escape

from jupyter_stack.engine.progress import Progress, Standings
from jupyter_stack.ensemble.verdict import decimals_for
from jupyter_stack.views.names import visible
from jupyter_stack.views.tables import number

_IF_STUCK = (
    "If this stands still after the kernel is idle, as it does after a reload, run the cell again: no fit is lost."
)
_MOST_ROWS = 12


def _time_left(progress: Progress) -> str:
    if (seconds := progress.seconds_left) is None:
        return "starting"
    return f"about {seconds / 60:.0f} min left" if seconds > 100 else f"about {max(seconds, 1):.0f} s left"


def _headline(progress: Progress) -> str:
    done, total = (sum(counts) for counts in zip(*progress.learners.values(), strict=True))
    outlook = f"waiting for {progress.waiting_for}" if progress.waiting_for else _time_left(progress)
    return f"Fitting: {done} of {total} done, {outlook}"


def _scores(standings: Standings) -> dict[str, str]:
    scores = list(standings.scores.items())[:_MOST_ROWS]
    decimals = decimals_for(score for _, score in scores[:1])
    return {visible(name): number(score, decimals) for name, score in scores}


def _unfinished(progress: Progress) -> list[tuple[str, int, int]]:
    counts = [(visible(name), done, total) for name, (done, total) in progress.learners.items() if done < total]
    return counts[:_MOST_ROWS]


def standings_text(standings: Standings) -> str:
    scores = ", ".join(f"{name} {score}" for name, score in _scores(standings).items())
    return f"Holdout {standings.metric} so far: {scores}." if scores else ""


def standings_html(standings: Standings) -> str:
    cell = '<{0} style="padding:2px 10px;text-align:{1}">{2}</{0}>'

    def row(tag: str, name: str, score: str) -> str:
        return f"<tr>{cell.format(tag, 'left', escape(name))}{cell.format(tag, 'right', escape(score))}</tr>"

    rows = "".join(row("td", name, score) for name, score in _scores(standings).items())
    if not rows:
        return ""
    head = row("th", "finished", f"holdout {standings.metric}")
    looks = 'class="tex2jax_ignore mathjax_ignore" style="margin:6px 0;font-size:12px;table-layout:auto"'
    return f"<table {looks}><thead>{head}</thead><tbody>{rows}</tbody></table>"


def progress_text(progress: Progress, standings: Standings) -> str:
    busy = ", ".join(f"{name} {done}/{total}" for name, done, total in _unfinished(progress))
    return " ".join(part for part in (f"{_headline(progress)}.", standings_text(standings), busy) if part)


def progress_html(progress: Progress, standings: Standings) -> str:
    bars = "".join(
        f'<div><progress value="{done}" max="{total}"></progress> {done}/{total} <code>{escape(name)}</code></div>'
        for name, done, total in _unfinished(progress)
    )
    hint = f'<div style="opacity:0.6;font-size:0.85em">{_IF_STUCK}</div>'
    return f"<div><b>{escape(_headline(progress))}</b>{bars}{standings_html(standings)}{hint}</div>"
