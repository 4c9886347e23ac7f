"""Errors that a user can put right. Commands print them as one line, without a traceback."""

import importlib
import threading
from typing import Any

# Python's own locks are for single modules. They do not cover a package that swaps itself in sys.modules, as OpenCV
# does, or one whose parts two threads import in different orders.
_package_locks: dict[str, "threading.RLock"] = {}


class FernmarkError(Exception):
    """Bad input or a missing part. The message is one line that names the cause."""


class ModelFormatError(FernmarkError, ValueError):
    """A model file is truncated, altered, foreign or too new."""


class MissingExtraError(FernmarkError, ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str, purpose: str) -> Any:
    """Import an optional dependency, or name the extra that provides it. Any thread may call it."""
    try:
        with _package_locks.setdefault(module.partition(".")[0], threading.RLock()):
            return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra ({error}): run pip install '.[{extra}]' in the fernmark folder"
        ) from error
