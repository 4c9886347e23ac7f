"""What the preview page is told."""

import base64
import json
import time
from collections.abc import Sequence
from typing import Any

from edgeruntime.sinks.base import Report

_REMEMBERED_EVENTS = 4  # as many as the page has room for


class RecentEvents:
    """The page skips frames, so their events are kept for it. The daemon's thread writes; others only read."""

    def __init__(self) -> None:
        self._kept: tuple[tuple[float, dict[str, Any]], ...] = ()  # replaced and never changed

    def add(self, events: Sequence[dict[str, Any]]) -> None:
        now = time.monotonic()
        self._kept = (*self._kept, *((now, event) for event in events))[-_REMEMBERED_EVENTS:]

    def newest_first(self) -> list[dict[str, Any]]:
        """Each with `age`, the seconds since it was reported."""
        kept, now = self._kept, time.monotonic()
        return [event | {"age": round(now - reported_at, 3)} for reported_at, event in reversed(kept)]


def view_json(report: Report, picture: bytes, kind: str, about: dict[str, Any]) -> bytes:
    """A picture and its result in one piece, so that the points never slip against the face."""
    rest = json.dumps({"picture": f"data:{kind};base64,{base64.b64encode(picture).decode()}"} | about)
    return rest[:-1].encode() + b',"result":' + report.json + b"}"
