"""The time and memory that other processes take. Linux only."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from edgeruntime import FernmarkError


class Usage(NamedTuple):
    seconds: float  # on the clock
    gigabytes: float  # at its peak
    cpu_seconds: float


def timed_command(*words: object, stdin: Any = None) -> Usage:
    """Of a `fernmark` command, whose standard output is dropped."""
    command, began = [sys.executable, "-m", "fernmark", *map(str, words)], time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            log.seek(0)
            raise FernmarkError(f"{words[0]} failed: {(log.read().splitlines() or ['it was killed'])[-1]}")
    return Usage(time.monotonic() - began, usage.ru_maxrss * 1024 / 1e9, usage.ru_utime + usage.ru_stime)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def mebibytes(process: Any, field: str = "VmRSS") -> float:
    """A running process's memory: now, or at its peak with "VmHWM"."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) / 1024
