"""The dashboard's switches and choices, which together describe a what-if."""

from collections.abc import Callable
from typing import Any

from jupyter_stack.fitting.result import Result
from jupyter_stack.views.names import distinct_labels, visible
from jupyter_stack.views.whatif import WhatIf, metalearners_for, metrics_for, optional_learners
from jupyter_stack.views.widgets import Kit

_ON, _OFF = "check-square", "square-o"


class Controls:
    def __init__(self, kit: Kit, result: Result, on_change: Callable[[], None]) -> None:
        self._on_change, self._quiet = on_change, False
        options, names = result.declaration.options, optional_learners(result)
        # Buttons rather than checkboxes, whose descriptions are read as HTML or as formulas.
        self.switches = {
            name: kit.make(
                "ToggleButton", "switch", value=True, description=label, icon=_ON, on_change=self._changed,
                tooltip=f"Use or leave out {visible(name)}", layout={"width": "auto", "margin": "2px 4px 2px 0"},
            )
            for name, label in zip(names, distinct_labels(names, 32), strict=True)
        }  # fmt: skip
        self.meta = self._choice(kit, "Metalearner", result.ladder.meta.name, metalearners_for(result))
        self.metric = self._choice(kit, "Metric", result.metric.name, metrics_for(result))
        self.threshold = self.tuned = None
        choices = [self.meta, self.metric]
        self._threshold = options.threshold or 0.5
        if result.problem.data.target.n_classes == 2:
            start = 0.5 if self._threshold == "best" else float(self._threshold)
            self.threshold = kit.make(
                "FloatSlider", "threshold", description="Threshold", value=start, min=min(0.01, start),
                max=max(0.99, start), step=0.01, continuous_update=False, disabled=self._threshold == "best",
                style={"description_width": "initial"}, layout={"width": "260px"}, on_change=self._changed,
            )  # fmt: skip
            self.tuned = kit.tick("tune it", self._changed, self._threshold == "best")
            choices += [self.threshold, self.tuned]
        self._initial = {control: control.value for control in (*self.switches.values(), *choices)}
        self.reset_button = kit.make("Button", "reset", description="Reset", disabled=True, layout={"width": "auto"})
        self.reset_button.on_click(lambda button: self.reset())
        levels = len(result.ladder.wiring.levels) - 1
        title = "Learners" if levels == 1 else f"Level {levels} learners"
        label = kit.make("Label", value=title, layout={"margin": "2px 8px 2px 0"})
        switches = kit.row([label, *self.switches.values()])
        switches.layout.max_height, switches.layout.overflow = "132px", "hidden auto"
        self.widget = kit.column([*[switches] * (len(names) > 1), kit.row([*choices, self.reset_button])])
        self.widget.layout.flex = "0 0 auto"

    def _choice(self, kit: Kit, title: str, own: str, others: list[str]) -> Any:
        return kit.choice(title, others if own in others else [own, *others], self._changed, value=own)

    @property
    def what_if(self) -> WhatIf:
        chosen = {"meta": self.meta, "metric": self.metric}
        options = {name: control.value for name, control in chosen.items() if control.value != self._initial[control]}
        if self.threshold and self.tuned:
            threshold = "best" if self.tuned.value else round(self.threshold.value, 12)
            if threshold != self._threshold:
                options["threshold"] = threshold
        return WhatIf(tuple(name for name, switch in self.switches.items() if not switch.value), options)

    def reset(self) -> None:
        self._quiet = True
        try:
            for control, value in self._initial.items():
                control.value = value
        finally:
            self._quiet = False
        self._changed()

    def _changed(self) -> None:
        if self._quiet:
            return
        for switch in self.switches.values():
            switch.icon = _ON if switch.value else _OFF
        if self.threshold and self.tuned:
            self.threshold.disabled = self.tuned.value
        self.reset_button.disabled = self.what_if == WhatIf()
        self._on_change()
