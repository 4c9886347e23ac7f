"""Writing files atomically, and reading text."""

import functools
import os
from pathlib import Path

from edgeruntime.errors import FernmarkError


def write_atomically(path: str | os.PathLike[str], content: bytes, mode: int = 0o666) -> None:
    """Replace `path` with `content`, or leave it as it was. A symbolic link is written through."""
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        with open(partial, "wb", opener=functools.partial(os.open, mode=mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def read_text(path: Path, max_bytes: int) -> str:
    """A UTF-8 file, with or without its byte-order mark, and with any line ending."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            content = file.read(max_bytes + 1)
    except UnicodeDecodeError:
        raise FernmarkError(f"{path}: not UTF-8 text: save it as UTF-8") from None
    if len(content) > max_bytes:
        raise FernmarkError(f"{path}: larger than the limit of {max_bytes >> 20} MiB")
    return content
