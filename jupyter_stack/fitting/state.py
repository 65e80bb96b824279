"""A stack's changes, and the result that they last gave. The result follows the changes when it is read."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from jupyter_stack.data.problem import Problem
from jupyter_stack.engine import files
from jupyter_stack.engine.runtime import Runtime
from jupyter_stack.engine.work import LastRun, Memory, Work
from jupyter_stack.errors import StackError
from jupyter_stack.fitting.audit import audit
from jupyter_stack.fitting.auto import choose
from jupyter_stack.fitting.changes import Change, Changes, audit_of, declaration_of
from jupyter_stack.fitting.declaration import Declaration, Entry
from jupyter_stack.fitting.predictor import Predictor
from jupyter_stack.fitting.result import Result
from jupyter_stack.fitting.run import check_without_learners, problem_of, run


@dataclass(frozen=True)
class Built:
    """A declaration that has been run, and what has been worked out for it since."""

    declaration: Declaration
    result: Result | None  # None until there are learners
    audited: dict[int, Result] = field(default_factory=dict)  # by the number of folds
    predictors: dict[tuple[str, ...], tuple[Predictor, LastRun]] = field(default_factory=dict)

    @cached_property
    def reads(self) -> files.Reads:
        """The files and the like that its learners' code read. Once one changes, its scores are stale."""
        members = self.result.ladder.members.values() if self.result else ()
        found = (read for member in members for facts in member.facts for read in facts.reads.items())
        return {key: finding for key, finding in found if not key.startswith(files.UNWATCHED)}


@dataclass
class State:
    runtime: Runtime
    memory: Memory = field(default_factory=dict)
    changes: Changes = ()  # the session sets these, to move the stack to another cell
    built: Built | None = None
    last_run: LastRun = field(default_factory=LastRun)

    def after(self, change: Change) -> "State":
        """The state with one more change, fitted. This one stays as it is, so a failure loses nothing."""
        new = replace(self, changes=(*self.changes, change))
        if change.audit is None:
            new.last_run = new._build(self.runtime, change)
        else:
            new.current().audited.pop(change.audit, None)  # so that `last_run` counts the audit's fits
            new.reported()
        return new

    def merged(self) -> "State":
        """With its changes as one, which lets go of the learners and data that they have replaced."""
        start = Change(start=self.current().declaration, audit=audit_of(self.changes))
        return replace(self, changes=(start,))

    def _build(self, runtime: Runtime, new: Change | None = None) -> LastRun:
        choosing: list[Work] = []

        def portfolio(declaration: Declaration, time_limit: float | None) -> list[Entry]:
            choosing.append(Work(runtime, declaration.options, {}, dict(self.memory)))
            return choose(declaration, choosing[-1], time_limit)

        if new is None:
            declaration = declaration_of(self.changes, portfolio)
            if self.built and self.built.declaration is declaration and files.unchanged(self.built.reads):
                return LastRun()
        else:
            above = None if new.start else declaration_of(self.changes[:-1], portfolio)
            declaration = new.applied_to(above, portfolio)
        earlier = choosing[-1] if choosing else None
        if declaration.entries:
            result = run(declaration, runtime, self.memory | (earlier.kept if earlier else {}), earlier)
            work = result.work
        else:
            result, work = None, Work(runtime, declaration.options, self.memory)
            check_without_learners(declaration, work)
        work.runtime = self.runtime
        self.built, self.memory = Built(declaration, result), work.kept
        return work.last_run()

    def current(self, may_fit: bool = True) -> Built:
        """Fits what the changes need, or else raises `NeedsFits`."""
        ran = self._build(self.runtime if may_fit else replace(self.runtime, watchers=[], may_fit=False))
        if ran.fitted:
            self.last_run = ran
        assert self.built is not None
        return self.built

    def rest(self) -> None:
        """Free the memory. The cache has what is needed to carry on."""
        self.built, self.memory = None, {}

    @property
    def result(self) -> Result:
        if (result := self.current().result) is None:
            raise StackError("this stack has no learners yet. Declare some in a %%stack cell, or with `add`.")
        return result

    @property
    def problem(self) -> Problem:
        declaration = self.current().declaration
        return problem_of(declaration, Work(self.runtime, declaration.options, {}, self.memory))

    def reported(self) -> Result:
        """The result, with its audit if one is in force."""
        result, folds, audited = self.result, audit_of(self.changes), self.current().audited
        if folds is None:
            return result
        if folds not in audited:
            work = result.work.again()
            audited[folds] = replace(result, audit=audit(result, folds, work))
            self.last_run = work.last_run()
        return audited[folds]

    def predictor(self, wanted: tuple[str, ...]) -> Predictor:
        result, predictors = self.result, self.current().predictors
        if wanted in predictors:
            predictor, self.last_run = predictors[wanted]
            return predictor
        work = result.work.again()
        predictor = result.predictor(wanted, work)
        self.last_run = ran = work.last_run()
        predictors[wanted] = predictor, LastRun(0, ran.fitted + ran.cached)
        return predictor
