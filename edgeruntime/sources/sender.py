"""Whether the program that writes to a pipe is at work. Only Linux tells, and only of the user's own programs."""

import contextlib
import os
import stat


class Sender:
    """An empty pipe may mean a camera between frames, or a decoder that is working flat out on a file."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._processes: list[str] | None = None

    def is_working(self) -> bool:
        """Whether one of its threads runs, or waits for a processor or a disk. False if that cannot be seen."""
        if self._processes is None:
            self._processes = _writers(self._descriptor)
        try:
            return any(
                _state(f"{process}/task/{thread}") in (b"R", b"D")
                for process in self._processes
                for thread in os.listdir(f"{process}/task")
            )
        except OSError:  # it has ended, and a script may start another
            self._processes = None
            return True


def _state(thread: str) -> bytes:
    with open(f"{thread}/stat", "rb", buffering=0) as file:
        return file.read(128).rpartition(b") ")[2][:1]  # it follows the program's name, which is in brackets


def _writers(descriptor: int) -> list[str]:
    """The folders in /proc of the other processes that have this pipe open for writing."""
    try:
        pipe = os.readlink(f"/proc/self/fd/{descriptor}")
    except OSError:
        return []
    writers = []
    for number in os.listdir("/proc"):
        if number.isdecimal() and int(number) != os.getpid():
            with contextlib.suppress(OSError):  # another user's, or gone
                if any(_writes_to(entry.path, pipe) for entry in list(os.scandir(f"/proc/{number}/fd"))):
                    writers.append(f"/proc/{number}")
    return writers


def _writes_to(link: str, pipe: str) -> bool:
    try:
        return os.readlink(link) == pipe and bool(os.lstat(link).st_mode & stat.S_IWUSR)
    except FileNotFoundError:  # closed just now
        return False
