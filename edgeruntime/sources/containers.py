"""Whether a video file is as long as its header says. Decoders take one that was cut short for one that ended."""

import os
import struct
from typing import BinaryIO

MATROSKA = b"\x1aE\xdf\xa3"
_MOST_PARTS = 100_000


def is_cut_short(file: BinaryIO) -> bool:
    """For MP4, MOV, AVI, Matroska and WebM. Other kinds, and files written as streams, promise no length."""
    opening, length = file.read(12), os.fstat(file.fileno()).st_size
    if opening.startswith(b"RIFF") and opening.endswith(b"AVI "):
        return length < struct.unpack_from("<I", opening, 4)[0] + 8 < 2**32
    if opening.startswith(MATROSKA):
        return _matroska_end(file) > length
    return opening[4:8] == b"ftyp" and _mp4_end(file, length) > length


def _matroska_end(file: BinaryIO) -> int:
    """The file is a header and a segment; each has a four-byte id and then a size of one to eight bytes."""
    end = 0
    for _ in range(2):
        file.seek(end + 4)
        field = file.read(8).ljust(8, b"\xff")
        width = min(9 - field[0].bit_length(), 8)
        unknown = (1 << 7 * width) - 1
        if (size := int.from_bytes(field[:width]) & unknown) == unknown:
            return 0
        end += 4 + width + size
    return end


def _mp4_end(file: BinaryIO, length: int) -> int:
    """The end of the last box of media; phones append other things."""
    end = 0
    for _ in range(_MOST_PARTS):
        file.seek(end)
        size, kind, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        end += long_size if size == 1 else size
        if size == 0 or end >= length:
            return end if kind in (b"mdat", b"moof", b"moov") else 0
    return 0
