"""The kernel's side of the lab extension."""

from typing import Any


def register(shell: Any) -> None:
    pass


def tag(stack: Any) -> dict[str, Any]:
    return {}
