"""The time and memory that other processes take. Linux only."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from edgeruntime import FernmarkError


def timed_command(*words: object) -> tuple[float, float]:
    """Seconds on the clock, and peak GB."""
    began = time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, "-m", "fernmark", *map(str, words)], stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            log.seek(0)
            raise FernmarkError(f"{words[0]} failed: {(log.read().splitlines() or ['it was killed'])[-1]}")
    return time.monotonic() - began, usage.ru_maxrss * 1024 / 1e9


def mebibytes(process: Any, field: str = "VmRSS") -> float:
    """A running process's memory: now, or at its peak with "VmHWM"."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) / 1024
