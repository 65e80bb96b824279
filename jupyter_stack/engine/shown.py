"""Readings of the clock that go nowhere but into a print or a log, and so decide no result."""

import dis
from collections.abc import Iterator
from types import CodeType

Statement = list[dis.Instruction]

CLOCK_CALLS = {
    "time", "time_ns", "perf_counter", "perf_counter_ns", "monotonic", "monotonic_ns", "process_time", "strftime",
    "ctime", "now", "utcnow", "today",
}  # fmt: skip
_AROUND_A_CLOCK = {"datetime", "dt", "date", "pd", "Timestamp", "round", "total_seconds", "isoformat"}
_LOG_METHODS = {"debug", "info", "warning", "error", "warn", "write"}
_NAMING = ("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD")


def shown_offsets(code: CodeType) -> set[int]:
    """The instructions of statements that print or log, and of those that time something just for these."""
    steps = list(dis.get_instructions(code))
    statements = list(_statements(steps))
    logs = [statement for statement in statements if _logs(statement)]
    timings = [statement for statement in statements if _only_times(statement)]
    while True:
        shown = {step.offset for statement in (*logs, *timings) for step in statement}
        read_elsewhere = {
            name
            for step in steps
            if "LOAD_FAST" in step.opname and step.offset not in shown
            for name in (step.argval if isinstance(step.argval, tuple) else [step.argval])
        }
        kept = [statement for statement in timings if statement[-1].argval not in read_elsewhere]
        if len(kept) == len(timings):
            return shown
        timings = kept


def _statements(steps: list[dis.Instruction]) -> Iterator[Statement]:
    """Runs of instructions, without a jump, that leave the stack as they found it."""
    run: Statement = []
    depth = 0
    for step in steps:
        if step.is_jump_target:
            run, depth = [], 0
        run.append(step)
        depth += dis.stack_effect(step.opcode, step.arg)
        if depth <= 0 or step.opcode in dis.hasjrel or "STORE" in step.opname:
            if depth == 0:
                yield run
            run, depth = [], 0


def _logs(statement: Statement) -> bool:
    """Whether it is `print(...)`, or `something.info(...)` or the like, with the result thrown away."""
    first, *rest = [step for step in statement if step.opname != "PUSH_NULL"] or statement
    if statement[-1].opname != "POP_TOP" or not rest:
        return False
    after_dots = next(at for at, step in enumerate(rest) if step.opname not in ("LOAD_ATTR", "LOAD_METHOD"))
    return rest[after_dots - 1].argval in _LOG_METHODS if after_dots else first.argval == "print"


def _only_times(statement: Statement) -> bool:
    """Whether it sets a local variable, from nothing but clocks and other local variables."""
    names = {step.argval for step in statement if step.opname in _NAMING}
    return statement[-1].opname == "STORE_FAST" and names <= CLOCK_CALLS | _AROUND_A_CLOCK
