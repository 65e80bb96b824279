"""What is shown while fits run."""

from html import escape

from jupyter_stack.engine.agenda import Progress

_MOST_ROWS = 12


def _time_left(progress: Progress) -> str:
    if (seconds := progress.seconds_left) is None:
        return "starting"
    return f"about {seconds / 60:.0f} min left" if seconds > 100 else f"about {max(seconds, 1):.0f} s left"


def _headline(progress: Progress) -> str:
    done, total = (sum(counts) for counts in zip(*progress.learners.values(), strict=True))
    return f"Fitting: {done} of {total} done, {_time_left(progress)}"


def progress_text(progress: Progress) -> str:
    busy = [f"{name} {done}/{total}" for name, (done, total) in progress.learners.items() if done < total]
    return f"{_headline(progress)}. {', '.join(busy[:_MOST_ROWS])}"


def progress_html(progress: Progress) -> str:
    learners = list(progress.learners.items())
    if len(learners) > _MOST_ROWS:
        learners = [(name, (done, total)) for name, (done, total) in learners if done < total][:_MOST_ROWS]
    rows = "".join(
        f'<div><progress value="{done}" max="{total}"></progress> {done}/{total} <code>{escape(name)}</code></div>'
        for name, (done, total) in learners
    )
    return f"<div><b>{_headline(progress)}</b>{rows}</div>"
