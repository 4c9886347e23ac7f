"""Starting `peers/worker.py`, and asking it about pictures."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from edgeruntime import FernmarkError

_TOOLS = Path(__file__).resolve().parents[1]


class Worker:
    def __init__(self, process: Any) -> None:
        self.process = process

    def replies(
        self, library: str, pictures: Iterable[np.ndarray], describe: bool = False, **options: object
    ) -> list[dict[str, Any]]:
        """The reply to each uint8 picture, from a library that is started afresh with these options."""
        replies = []
        try:
            self._send({"library": library, "options": options})
            for picture in pictures:
                self._send({"shape": picture.shape, "describe": describe}, picture.tobytes())
                replies.append(json.loads(self.process.stdout.readline()))
        except (BrokenPipeError, json.JSONDecodeError):
            raise FernmarkError(f"{self.process.args[0]} cannot run {library} (see docs/benchmarks.md)") from None
        return replies

    def faces(self, library: str, pictures: Iterable[np.ndarray], **options: object) -> list[list[dict[str, Any]]]:
        """Each picture's faces, as the library's `describe` gives them."""
        return [reply["faces"] for reply in self.replies(library, pictures, True, **options)]

    def times(self, library: str, frames: Iterable[np.ndarray], **options: object) -> tuple[np.ndarray, np.ndarray]:
        """The CPU seconds and the number of faces for each frame but the first."""
        replies = self.replies(library, frames, False, **options)[1:]
        return np.array([reply["seconds"] for reply in replies]), np.array([reply["count"] for reply in replies])

    def _send(self, request: dict[str, Any], payload: bytes = b"") -> None:
        self.process.stdin.write(json.dumps(request, default=str).encode() + b"\n" + payload)
        self.process.stdin.flush()


@contextlib.contextmanager
def start_worker(python: Path | None = None) -> Iterator[Worker]:
    """By default on this interpreter."""
    command = [str(python or sys.executable), "-P", "-m", "benchmarks.peers.worker"]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(_TOOLS), str(_TOOLS.parent)])}
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=variables)
    try:
        yield Worker(process)
    finally:
        process.kill()
        process.communicate()
