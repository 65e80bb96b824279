"""What the front end says about the code that is running. Front ends differ in this, and nowhere else."""

import sys
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Request:
    cell: str | None  # consoles and batch runs send no id
    deleted: tuple[str, ...] | None  # the cells deleted since the last request; None if it never says
    is_rich: bool  # whether outputs can be HTML
    is_watched: bool  # whether anyone would see progress

    @classmethod
    def of(cls, shell: Any) -> "Request":
        if not hasattr(shell, "kernel"):
            return cls(None, None, is_rich=False, is_watched=sys.stderr.isatty())
        # ipykernel keeps the request on its shell, and xeus-python on its kernel.
        holder = shell if hasattr(shell, "get_parent") else shell.kernel
        message = holder.get_parent() if hasattr(holder, "get_parent") else {}
        metadata, content = message.get("metadata") or {}, message.get("content") or {}
        cell, deleted = metadata.get("cellId"), metadata.get("deletedCells")
        is_batch = cell is None and content.get("allow_stdin") is False
        return cls(cell, None if deleted is None else tuple(deleted), is_rich=True, is_watched=not is_batch)
