"""`%%stack` and `%stack`. Loading them is quick: the work, and its imports, are in `commands`."""

from typing import Any

import joblib
from IPython.core.magic import no_var_expand
from traitlets import Integer, Unicode, Union
from traitlets.config import Configurable

from jupyter_stack.engine.standby import shared_standby
from jupyter_stack.notebook import comm, completion, hooks
from jupyter_stack.notebook.header import COMMANDS
from jupyter_stack.views.chart_client import shared_chart_client
from jupyter_stack.views.help import header_help

_USUAL_PACKAGES = ("sklearn.ensemble", "xgboost", "catboost")
_CELL_HELP = f"""\
Declare learners, fit them on shared folds, and stack them.

    %%stack [DATA [Y]] [options]
    forest = RandomForestClassifier(300)
    xgb = {{depth: XGBClassifier(max_depth=depth) for depth in (3, 6)}}

DATA and Y are variables: a frame with --target, or features and labels. A cell with DATA starts
its stack afresh, and a cell without adds to it. Only what the cache lacks is fitted.

The body is Python. `name = estimator` declares a learner, and a dict or list of estimators a
family. `meta`, `folds` and `metric` are settings: an estimator or fixed weights, a splitter or
index pairs, and a scorer.

Quote names that have spaces. @name is a variable's value, and `none` unsets an option.

{header_help()}
"""
_LINE_HELP = "Work with a stack: %stack COMMAND [--name NAME]\n\n" + "\n".join(
    f"{f'{name} {command.usage}':<23} {command.about}" for name, command in COMMANDS.items()
)


class StackMagics(Configurable):
    """The magics, and the settings that `%config StackMagics` lists."""

    jobs = Integer(None, allow_none=True, min=1, help="Cores to use. Default: all.").tag(config=True)
    cache_dir = Unicode(
        "", help="The cache's folder. Default: $JUPYTER_STACK_CACHE, or else the user's cache folder."
    ).tag(config=True)
    cache_size = Union(
        [Integer(), Unicode()],
        default_value="10 GB",
        help="The cache's limit: bytes, or text such as '10 GB'.",
    ).tag(config=True)

    def __init__(self, shell: Any) -> None:
        super().__init__(parent=shell)
        self.shell = shell
        self.observe(self._configure, ["jobs", "cache_dir", "cache_size"])
        if "StackMagics" in self.config:
            self._configure(None)

    def _configure(self, change: object) -> None:
        from jupyter_stack.engine.runtime import shared_runtime

        runtime = shared_runtime()
        runtime.jobs, runtime.cache_dir, runtime.cache_size = self.jobs, self.cache_dir, self.cache_size

    def warm_up(self) -> None:
        """Start the processes that are missing. They take seconds, which pass while the user types or loads data."""
        if hasattr(self.shell, "kernel"):
            shared_standby().warm_up(self.jobs or joblib.cpu_count(), _USUAL_PACKAGES)
            shared_chart_client().warm_up()

    @no_var_expand
    def stack_cell(self, line: str, cell: str) -> None:
        from jupyter_stack.notebook.commands import Call

        try:
            Call(self.shell).cell(line, cell)
        except BaseException:
            self.warm_up()  # a crash or an interrupt ends workers, and the cell is about to be run again
            raise

    @no_var_expand
    def stack_line(self, line: str) -> Any:
        from jupyter_stack.notebook.commands import Call

        return Call(self.shell).line(line)

    stack_cell.__doc__ = _CELL_HELP
    stack_line.__doc__ = _LINE_HELP


def load_ipython_extension(shell: Any) -> None:
    magics = StackMagics(shell)
    shell.configurables[:] = [*(one for one in shell.configurables if type(one).__name__ != "StackMagics"), magics]
    shell.register_magic_function(magics.stack_cell, "cell", "stack")
    shell.register_magic_function(magics.stack_line, "line", "stack")
    completion.register(shell)
    hooks.register(shell)
    comm.register(shell)
    magics.warm_up()
