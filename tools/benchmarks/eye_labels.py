"""The model-labelled list of what the eyes do in each clip, and how a tracker's events compare with it."""

import functools
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Event = dict[str, Any]
JUDGED = ("blink", "wink", "eyes_closed", "yawn")
SLACK_SECONDS = 0.1  # lids take about this long to fall, and the labels hold only the frames in which they are down


class Stretch(NamedTuple):
    kind: str  # an event's type, or "uncertain"
    first: int
    last: int


class Score(NamedTuple):
    found: list[Stretch]
    missed: list[Stretch]
    false: list[Event]
    seconds: float  # of the clip, without what is uncertain


@functools.cache
def stretches() -> dict[str, list[Stretch]]:
    """By the clip's name, in order of time."""
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {
        name: sorted((Stretch(kind, *ends) for kind in own for ends in own[kind]), key=lambda each: each.first)
        for name, own in table.items()
    }


def has_open_eyes(name: str, frame: int) -> bool:
    """With two frames to spare for the lids' way down and up."""
    return not any(each.first - 2 <= frame <= each.last + 2 for each in stretches()[name])


def score(
    labels: Iterable[Stretch], events: Iterable[Event], times: Sequence[float], shown: Iterable[int] | None = None
) -> Score:
    """Each label takes one event of its type. Any other is false, unless it begins where the labels are uncertain.

    `times` has every frame of the clip. If the tracker was `shown` only some, what fell between them is uncertain.
    """
    seen = set(range(len(times)) if shown is None else shown)
    left = [event for event in events if event["type"] in JUDGED]
    found, missed, doubts = [], [], []
    is_certain = np.ones(len(times), bool)
    for label in labels:
        begin, end = times[label.first] - SLACK_SECONDS, times[label.last] + SLACK_SECONDS
        if label.kind == "uncertain" or seen.isdisjoint(range(label.first, label.last + 1)):
            doubts.append((begin, end))
            is_certain[label.first : label.last + 1] = False
        elif own := [event for event in left if event["type"] == label.kind and _touches(event, begin, end)]:
            left.remove(min(own, key=lambda event: abs(event["time"] - times[label.first])))
            found.append(label)
        else:
            missed.append(label)
    false = [event for event in left if not any(begin <= event["time"] <= end for begin, end in doubts)]
    return Score(found, missed, false, float(is_certain.sum() * np.diff(times).mean()))


def _touches(event: Event, begin: float, end: float) -> bool:
    return event["time"] <= end and begin <= event["time"] + (event.get("duration") or 0)
