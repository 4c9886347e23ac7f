"""Starting `peers/worker.py`, and asking it about pictures."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgeruntime import FernmarkError

_TOOLS = Path(__file__).resolve().parents[1]


class Worker:
    def __init__(self, process: Any) -> None:
        self.process = process

    def faces(self, library: str, pictures: Iterable[np.ndarray], **options: object) -> list[list[dict[str, Any]]]:
        """Each picture's faces, as the library's `describe` gives them."""
        return [reply["faces"] for reply in self._ask(library, options, ([picture] for picture in pictures), True)]

    def times(self, library: str, frames: Sequence[np.ndarray], **options: object) -> tuple[np.ndarray, np.ndarray]:
        """The CPU seconds and the number of faces for each frame but the first.

        The frames are sent at once, so that the library runs on them without a break, as ours does.
        """
        replies = self._ask(library, options, [frames], False)[1:]
        return np.array([reply["seconds"] for reply in replies]), np.array([reply["count"] for reply in replies])

    def _ask(
        self, library: str, options: dict[str, object], batches: Iterable[Sequence[np.ndarray]], describe: bool
    ) -> list[dict[str, Any]]:
        """The reply to each uint8 picture, from a library that is started afresh."""
        replies = []
        try:
            self._send({"library": library, "options": options}, [])
            for pictures in batches:
                self._send({"shapes": [picture.shape for picture in pictures], "describe": describe}, pictures)
                replies += json.loads(self.process.stdout.readline())
        except (BrokenPipeError, json.JSONDecodeError):
            raise FernmarkError(f"{self.process.args[0]} cannot run {library} (see docs/benchmarks.md)") from None
        return replies

    def _send(self, request: dict[str, Any], pictures: Sequence[np.ndarray]) -> None:
        self.process.stdin.write(json.dumps(request, default=str).encode() + b"\n")
        self.process.stdin.writelines(picture.tobytes() for picture in pictures)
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
