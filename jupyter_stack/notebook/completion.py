"""Completion in the magics' lines."""

from typing import Any


def register(shell: Any) -> None:
    pass
