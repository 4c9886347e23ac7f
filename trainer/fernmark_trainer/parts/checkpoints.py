"""Keeping each learned part on disk, so that a stopped run can carry on and give the same bytes."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from edgeruntime.errors import FernmarkError
from edgeruntime.files import write_atomically
from edgeruntime.model.schema import Record
from fernmark_trainer.models.npz import read_npz, write_npz

_Part = TypeVar("_Part")
_FINGERPRINT = "fingerprint"
FINISHED = "finished"  # begins the name of a whole model that waits to be accepted


class Checkpoints:
    """Without a folder, nothing is kept. No picture is ever stored: they are drawn again from the seed."""

    def __init__(self, folder: Path | None = None, resume: bool = False) -> None:
        self.folder, self._resume = folder, resume

    @property
    def exist(self) -> bool:
        return self.folder is not None and any(self.folder.glob("part-*.npz"))

    @property
    def is_finished(self) -> bool:
        return self.folder is not None and any(self.folder.glob(f"part-{FINISHED}*.npz"))

    def begin(self, fingerprint: str) -> None:
        """`fingerprint` stands for the data and the recipe. A finished run of the same ones is always kept."""
        if self.folder is None:
            return
        mark = self.folder / _FINGERPRINT
        is_same = mark.exists() and mark.read_bytes() == fingerprint.encode()
        if is_same and (self._resume or self.is_finished):
            return
        if self._resume and self.exist:
            raise FernmarkError(
                f"{self.folder} is of other data, another recipe or another version: use --force, not --resume"
            )
        self.remove()
        self.folder.mkdir(exist_ok=True)
        write_atomically(mark, fingerprint.encode())

    def has(self, name: str) -> bool:
        return self.folder is not None and (self.folder / f"part-{name}.npz").exists()

    def get(self, name: str, record: Record, learn: Callable[[], _Part]) -> _Part:
        """The kept part, or a newly learned one."""
        if self.folder is None:
            return learn()
        if not self.has(name):
            write_npz(learn(), self.folder / f"part-{name}.npz", record)
        return read_npz(self.folder / f"part-{name}.npz", record)

    def remove(self) -> None:
        """Only our own files go."""
        if self.folder is not None and self.folder.is_dir():
            for pattern in ("part-*.npz", ".part-*.part", f".{_FINGERPRINT}.*.part", _FINGERPRINT):
                for file in self.folder.glob(pattern):
                    file.unlink()
            if not any(self.folder.iterdir()):
                self.folder.rmdir()
