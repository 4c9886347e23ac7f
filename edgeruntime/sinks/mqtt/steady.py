"""Values that ignore noise and brief changes, for a consumer that stores every change."""

import math
from typing import Any, NamedTuple

from edgeruntime.sinks.one_face import HOLD_SECONDS

SETTLE_SECONDS = 1.0  # longer than a blink, a syllable or a nod
# Each value may take one small step a minute, and can save up a few. That limits the rows that fidgeting causes.
_SECONDS_TO_EARN, _MOST_SAVED = 60.0, 3
_REFINE_SECONDS, _REFINE_SHARE = 120.0, 0.25  # a value this old also follows changes of this share of a small step


class _Step(NamedTuple):
    small: float
    large: float  # a change beyond this is never held back
    decimals: int | None = None  # None: a whole number
    grows_beyond: float = math.inf  # above this value, the steps grow in proportion to it


_ANGLE, _OPENNESS = _Step(5, 15), _Step(0.3, 0.5, decimals=1)
_STEPS = {
    "faces": _Step(0.5, 0.5),
    "yaw": _ANGLE,
    "pitch": _ANGLE,
    "roll": _ANGLE,
    "z": _Step(5, 20, grows_beyond=60),
    "left_eye_open": _OPENNESS,
    "right_eye_open": _OPENNESS,
    "mouth_open": _OPENNESS,
    "closed_share": _Step(0.05, 0.15, decimals=2),
}


class SteadySummary:
    """Follows each frame's summary. An arrival or a departure passes at once; all else must settle first."""

    def __init__(self) -> None:
        self._present = self._in_view = False
        self._face_at = -math.inf
        self._values = {name: _SteadyValue(step) for name, step in _STEPS.items()}
        self._values["faces"].shown = 0

    def update(self, summary: dict[str, Any], time: float) -> None:
        self._present, self._face_at = summary["present"], time if summary["faces"] else self._face_at
        in_view = time - self._face_at <= HOLD_SECONDS  # presence lasts longer, but a pose that old would mislead
        arrived_or_left, self._in_view = in_view != self._in_view, in_view
        for name, value in self._values.items():
            if arrived_or_left:
                value.show(summary[name], time)
            elif summary["faces"]:  # a face lost for a moment changes nothing
                value.follow(summary[name], time)

    def shown(self) -> dict[str, Any]:
        return {"present": self._present} | {name: value.shown for name, value in self._values.items()}


class _SteadyValue:
    def __init__(self, step: _Step) -> None:
        self.shown: float | None = None
        self._step = step
        self._shown_at = self._strayed_at = -math.inf
        self._saved = float(_MOST_SAVED)  # small steps, as of `_shown_at`
        self._strays: list[float] = []  # the latest run of readings that lie a step or more to one side
        self._flipped_at = math.inf  # since when the readings have been unknown while `shown` is known, or the reverse

    def show(self, reading: float | None, time: float) -> None:
        self.shown = None if reading is None else round(reading, self._step.decimals)
        self._saved = self._allowance(time)
        self._shown_at, self._strays, self._flipped_at = time, [], math.inf

    def follow(self, reading: float | None, time: float) -> None:
        if (reading is None) != (self.shown is None):
            self._flip(reading, time)
            return
        self._flipped_at = math.inf
        if reading is None or self.shown is None:
            return
        if abs(reading - self.shown) <= self._tolerance(time) * max(self.shown / self._step.grows_beyond, 1):
            self._strays = []
            return
        if not self._strays or (reading > self.shown) != (self._strays[0] > self.shown):
            self._strays, self._strayed_at = [], time
        self._strays.append(reading)
        if time - self._strayed_at >= SETTLE_SECONDS:
            self.show(sorted(self._strays)[(len(self._strays) - 1) // 2], time)
            self._saved = max(self._saved - 1, 0)

    def _flip(self, reading: float | None, time: float) -> None:
        """Becoming unknown, as a covered eye does, costs a small step. Becoming known again is free."""
        self._flipped_at, self._strays = min(self._flipped_at, time), []
        cost = int(reading is None)
        if time - self._flipped_at >= SETTLE_SECONDS and self._allowance(time) >= cost:
            self.show(reading, time)
            self._saved -= cost

    def _allowance(self, time: float) -> float:
        return min(self._saved + (time - self._shown_at) / _SECONDS_TO_EARN, _MOST_SAVED)

    def _tolerance(self, time: float) -> float:
        if time - self._shown_at > _REFINE_SECONDS:
            return self._step.small * _REFINE_SHARE
        return self._step.small if self._allowance(time) >= 1 else self._step.large
