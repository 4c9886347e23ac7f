"""JSON Lines: a line for each frame."""

import re
from collections.abc import Sequence

from edgeruntime.inference.face import FIELDS
from edgeruntime.sinks.base import Report

# How a line of ours begins. The rest may have been lost to a power cut, and an editor may have added spaces.
_OUR_LINE = re.compile(
    rb'(\xef\xbb\xbf)?\s*\{ *"frame": *\d+, *"time":[^\n]*"width": *\d+, *"height": *\d+,[^\n]*"faces": *\['
)


class JsonLines:
    name, description, header = "jsonl", "JSON Lines from fernmark", b""

    def __init__(self, fields: Sequence[str] | None = None) -> None:
        self._fields = fields or FIELDS

    def lines(self, report: Report) -> bytes:
        return report.to_json(self._fields) + b"\n"

    def began(self, opening: bytes) -> bool:
        return bool(_OUR_LINE.match(opening))
