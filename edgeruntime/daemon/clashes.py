"""Refusing an output that is also an input, or another output."""

import os
import stat
from collections.abc import Hashable
from pathlib import Path

from edgeruntime.daemon.settings import Settings, flag
from edgeruntime.errors import FernmarkError
from edgeruntime.sinks.lines import older_files
from edgeruntime.sources.opening import names_a_file

_STDIN, _STDOUT = 0, 1


def check_files_differ(settings: Settings, prints: bool) -> None:
    """`prints` says whether standard output is one of the outputs."""
    inputs: list[tuple[str, Path | int | None]] = [
        (flag(name), getattr(settings, name))
        for name in ("model", "http_token_file", "mqtt_password_file", "mqtt_ca_file")
    ]
    if settings.source == "-":
        inputs.append(("--source", _STDIN))
    elif settings.source and names_a_file(settings.source):
        inputs.append(("--source", Path(settings.source)))

    outputs: list[tuple[str, Path | int | None]] = [("standard output", _STDOUT if prints else None)]
    for name, path in settings.text_files.items():
        outputs.append((flag(name), path))
        outputs += [(f"an older part of {flag(name)}", older) for older in older_files(path)]
    outputs.append(("--record", settings.record))

    roles = {_identity(file): role for role, file in inputs}
    for role, file in outputs:
        if (identity := _identity(file)) is not None and identity in roles:
            named = f"{file}: " if isinstance(file, Path) else ""
            raise FernmarkError(f"{named}{role} is the same file as {roles[identity]}: give it a file of its own")
        roles[identity] = role


def _identity(file: Path | int | None) -> Hashable:
    """Equal for all names and links of one file. None for what can be shared, such as a terminal or a socket."""
    if file is None:
        return None
    try:
        status = os.stat(file)
    except OSError:
        return None if isinstance(file, int) else os.path.realpath(file)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode) else None
