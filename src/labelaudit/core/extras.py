"""Optional dependencies."""

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say which extra of this package `purpose` needs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs the '{extra}' extra ({error}). "
            f'In a clone of labelaudit, run: pip install ".[{extra}]"'
        ) from error


def require_installed(modules: Iterable[str], extra: str, purpose: str) -> None:
    """The same check without the import, which takes seconds for torch."""
    for module in modules:
        if find_spec(module) is None:
            require(module, extra, purpose)
