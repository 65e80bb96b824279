"""A notebook's cells, and the requests that each kind of front end sends for them, on a shell in this process."""

import re
import warnings
from dataclasses import dataclass
from itertools import count

from IPython.utils.capture import capture_output

from jupyter_stack.sessions import Session, session

FRONT_ENDS = ("extension", "reports deletions", "ids only", "no ids")
_TIMES_AND_COUNTS = re.compile(r"[\d.]+ s\b|\d+ of \d+ fitted|fitted|reused\.?|\d+ fits? run,\s+\d+")


@dataclass
class Ran:
    text: str
    error: BaseException | None
    warnings: list

    @property
    def result(self):
        """What a second run must repeat."""
        return " ".join(_TIMES_AND_COUNTS.sub("", self.text).split()) if self.error is None else "it fails"


class Editor:
    """Several can share a shell: each has its own variables and session, as if it had a kernel to itself."""

    def __init__(self, shell, front_end, variables):
        self.shell, self.front_end = shell, front_end
        self.cells = {}  # sources by id, from the top
        self._ids, self._deleted = (f"cell {number}" for number in count()), []
        self._variables, self._session = dict(variables), vars(Session()) | {"namespace": shell.user_ns}
        shell.kernel = object()

    def insert(self, source, place=None):
        cell, items = next(self._ids), list(self.cells.items())
        items.insert(len(items) if place is None else place, (cell, source))
        self.cells = dict(items)
        return cell

    def add(self, source):
        """Append a cell and run it."""
        cell = self.insert(source)
        self.run(cell)
        return cell

    def move(self, cell, place):
        items = [item for item in self.cells.items() if item[0] != cell]
        items.insert(place, (cell, self.cells[cell]))
        self.cells = dict(items)

    def delete(self, cell):
        self._deleted.append(cell)
        return self.cells.pop(cell)

    def attempt(self, cell, source=None):
        if source is not None:
            self.cells[cell] = source
        metadata = {} if self.front_end == "no ids" else {"cellId": cell}
        if self.front_end in ("extension", "reports deletions"):
            metadata["deletedCells"], self._deleted = self._deleted, []
        return self._execute(self.cells[cell], metadata)

    def run(self, cell, source=None):
        ran = self.attempt(cell, source)
        assert ran.error is None, ran.text
        return ran

    def run_all(self):
        """Up to the first cell that fails."""
        outputs = []
        for cell in self.cells:
            outputs.append(self.attempt(cell))
            if outputs[-1].error:
                break
        return outputs

    def console(self, source):
        return self._execute(source, {})

    def value(self, expression):
        """As a console sees it, which is as of the end of the notebook."""
        ran = self.console(f"_value = [{expression}]")
        if ran.error:
            raise ran.error
        return self._variables.pop("_value")[0]

    def learners(self, name="stack"):
        return self.value(f"list({name}.level_one)")

    def _execute(self, source, metadata):
        shell = self.shell
        shell.get_parent = lambda: {"metadata": metadata, "content": {}}
        for name in shell.user_ns.keys() - shell.user_ns_hidden.keys():
            del shell.user_ns[name]
        shell.user_ns.update(self._variables)
        session().__dict__ = self._session
        if self.front_end == "extension":
            session().arrange("notebook", [cell for cell, source in self.cells.items() if source.strip()])
        with capture_output() as shown, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = shell.run_cell(source)
        self._variables = {name: value for name, value in shell.user_ns.items() if name not in shell.user_ns_hidden}
        assert "Error in callback" not in shown.stdout, shown.stdout
        reports = [one.data["text/plain"] for one in shown.outputs if one.data and not one.update and not one.transient]
        reports += [one.data["text/plain"] for one in shown.outputs if one.update and one.data][-1:]
        text = "\n".join([*(one for one in reports if not one.startswith("Fitting")), shown.stdout, shown.stderr])
        return Ran(text, result.error_before_exec or result.error_in_exec, [str(one.message) for one in caught])
