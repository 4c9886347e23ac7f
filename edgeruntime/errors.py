"""Errors that a user can put right. Commands print them as one line, without a traceback."""

import importlib
from typing import Any


class FernmarkError(Exception):
    """Bad input or a missing part. The message is one line that names the cause."""


class ModelFormatError(FernmarkError, ValueError):
    """A model file is truncated, altered, foreign or too new."""


class MissingExtraError(FernmarkError, ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str, purpose: str) -> Any:
    """Import an optional dependency, or name the extra that provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra ({error}): run pip install '.[{extra}]' in the fernmark folder"
        ) from error
