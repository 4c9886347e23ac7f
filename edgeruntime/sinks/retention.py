"""When an output begins a new file, and which of its old ones are deleted."""

import errno
import logging
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

from edgeruntime.setting import number
from edgeruntime.sinks.run import Run

log = logging.getLogger("fernmark")
MEGABYTES = number(float, 0.001, 10**6)
KEPT_FILES = 2  # under a cap, besides the current one
_PART_BYTES = 100_000_000
_RESERVE_BYTES, _RESERVE_SHARE = 500_000_000, 0.05  # of a disk, left to the system: whichever is less
_CHECK_SECONDS = 1.0


class Retention:
    """With a cap, an output keeps KEPT_FILES older files. Without one, a recording's file grows without limit.

    A live source's files rotate, and stay until less than twice the reserve is free. Then the oldest files of all
    the outputs on that disk are deleted. Nothing is written into the reserve itself.
    """

    lock = threading.RLock()  # held to rename or delete, as one output's thread may delete another's file

    def __init__(self, path: Path, cap_mb: float | None, run: Run, oldest_file: Callable[[], Path | None]) -> None:
        """`oldest_file` names the output's oldest file that is finished and may be deleted."""
        self._cap_mb, self._run, self._folder = cap_mb, run, path.resolve().parent
        self.may_rotate = bool(cap_mb) or not run.is_recording
        self._reserve = min(_RESERVE_BYTES, round(_RESERVE_SHARE * shutil.disk_usage(self._folder).total))
        self._check_at, self._free = 0.0, 0
        if not cap_mb:
            run.oldest_files.append(oldest_file)

    def max_bytes(self) -> int | None:
        """Of one file. On a small disk they are smaller, so that there is a finished one to delete in time."""
        if self._cap_mb:
            return round(self._cap_mb * 1e6)
        return min(_PART_BYTES, self._reserve // 4 or _PART_BYTES) if self._run.source.live else None

    def kept(self, older: list[Path]) -> list[Path]:
        """As another file fills: delete the one of `older` (newest first) that goes over the cap. Returns the newer."""
        if not self._cap_mb or len(older) < KEPT_FILES:
            return older
        _delete(older[KEPT_FILES - 1], f"to keep to the cap of {self._cap_mb:g} MB")
        return older[: KEPT_FILES - 1]

    def make_room(self) -> None:
        """Call before each write. Raises OSError if that would go into the reserve."""
        if self._cap_mb or not self._run.source.live:
            return
        if time.monotonic() >= self._check_at:
            with self.lock:
                self._check_at, self._free = time.monotonic() + _CHECK_SECONDS, shutil.disk_usage(self._folder).free
                while self._free < 2 * self._reserve and (oldest := self._oldest_on_this_disk()):
                    self._free += oldest.stat().st_size
                    _delete(oldest, "as the disk is running short")
        if self._free < self._reserve:
            raise OSError(errno.ENOSPC, f"the disk's last {self._reserve / 1e6:.0f} MB are left to the system")

    def _oldest_on_this_disk(self) -> Path | None:
        disk, files = self._folder.stat().st_dev, (oldest_file() for oldest_file in self._run.oldest_files)
        here = [file for file in files if file and file.stat().st_dev == disk]
        return min(here, key=lambda file: file.stat().st_mtime_ns, default=None)


def _delete(file: Path, why: str) -> None:
    file.unlink()
    log.info("deleted %s, %s", file, why)
