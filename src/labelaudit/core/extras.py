"""Optional dependencies."""

from importlib import import_module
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
