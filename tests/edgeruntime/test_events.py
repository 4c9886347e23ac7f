"""Events, from faces whose eyes and mouth are scripted."""

import math

import numpy as np
import pytest

from edgeruntime import Tracker
from edgeruntime.events.watcher import Watcher
from tests.support.made_faces import made_face

OPEN, SHUT, COVERED = (1.0, 1.0), (0.05, 0.05), (math.nan, math.nan)
RATES = pytest.mark.parametrize("fps", [10, 30, 60])


def play(*script, fps=30, closed_after=1):
    """Each line is seconds and the eyes, a mouth's opening, "away" or "gap". Gives the events and the last face."""
    watcher, time, events, face = Watcher(closed_after), 0.0, [], None
    for seconds, doing in script:
        time += seconds if doing == "gap" else 0
        eyes, mouth = doing if isinstance(doing, tuple) else OPEN, doing if isinstance(doing, float) else 0.0
        for _ in range(0 if doing == "gap" else round(seconds * fps)):
            time += 1 / fps
            faces = [] if doing == "away" else [face := made_face(np.zeros((68, 2)), 0.9, 1, eyes, mouth_open=mouth)]
            watcher.watch(faces, time, events)
    return events, face


def kinds(*script, **options):
    return [event["type"] for event in play(*script, **options)[0]]


@RATES
def test_a_blink_has_its_time_and_duration(fps):
    arrived, blink = play((1, OPEN), (0.2, SHUT), (1, OPEN), fps=fps)[0]
    assert arrived == {"type": "arrived", "id": 1, "time": pytest.approx(1 / fps, abs=1e-5)}
    assert blink == {"type": "blink", "id": 1, "time": pytest.approx(1 + 1 / fps), "duration": pytest.approx(0.2)}


@pytest.mark.parametrize(
    ("usual", "fall", "blinks"),
    [
        ([OPEN, OPEN], (1 / 30, (0.45, 0.45)), 1),
        ([(1.0, 0.8), (0.8, 1.0)], (1 / 30, (0.45, 0.45)), 0),
        ([(1.0, 0.8), (0.8, 1.0)], (0.1, SHUT), 1),
    ],
)
def test_a_blink_must_stand_out_from_the_eyes_own_flicker(usual, fall, blinks):
    steady = [(1 / 30, eyes) for eyes in usual * 15]
    assert kinds(*steady, fall, *steady).count("blink") == blinks


@RATES
@pytest.mark.parametrize(("eyes", "side"), [((0.1, 0.9), "left"), ((0.8, 0.1), "right")])
def test_a_wink_names_its_eye_and_is_no_blink(fps, eyes, side):
    _, wink = play((1, OPEN), (0.4, eyes), (1, OPEN), fps=fps)[0]
    assert (wink["type"], wink["eye"]) == ("wink", side)


@RATES
def test_closed_eyes_are_reported_once_and_then_their_opening(fps):
    _, closed, opened = play((1, OPEN), (3, SHUT), (1, OPEN), fps=fps)[0]
    assert (closed["type"], opened["type"]) == ("eyes_closed", "eyes_opened")
    assert (closed["time"], closed["duration"], opened["duration"]) == pytest.approx((1, 1, 3), abs=0.11)
    assert kinds((1, OPEN), (3, SHUT), fps=fps, closed_after=4) == ["arrived"]


@pytest.mark.parametrize("pause", [(0.5, "gap"), (0.2, "away"), (0.2, COVERED)])
def test_no_event_spans_a_gap(pause):
    assert kinds((1, OPEN), (0.7, SHUT), pause, (0.7, SHUT), (1, OPEN)) == ["arrived"]
    assert kinds((1, OPEN), (1, 1.0), (0.5, "gap"), (1, 1.0), (1, OPEN)) == ["arrived"]


@RATES
def test_a_yawn_is_a_mouth_held_wide_open(fps):
    assert kinds((1, OPEN), (0.5, 1.0), (0.3, 0.1), (2.5, 1.0), (1, OPEN), fps=fps) == ["arrived", "yawn"]


@pytest.mark.parametrize(("away", "expected"), [(1, ["arrived", "left"]), (3, ["arrived", "left", "arrived", "left"])])
def test_leaving_is_reported_once_the_id_is_given_up(model, hopper, away, expected):
    tracker, events, empty = Tracker(model), [], np.zeros_like(hopper)
    for at, picture in enumerate([hopper] * 11 + [empty] * 10 * away + [hopper] * 10):
        tracker.update(picture, at / 10)
        events += tracker.events
    tracker.finish()
    events += tracker.events
    assert [event["type"] for event in events] == expected
    assert (events[1]["time"], events[1]["duration"]) == ((1, 1) if away > 2 else (3, 3))


def test_narrow_eyes_become_the_usual_opening_and_still_blink():
    events, face = play((3, (0.55, 0.55)), (0.2, SHUT), (0.5, (0.55, 0.55)))
    assert [event["type"] for event in events] == ["arrived", "blink"]
    assert min(face.eyes_open) > 0.85


def test_someone_who_arrives_with_their_eyes_shut_fools_nobody():
    events, face = play((20, (0.2, 0.2)))
    assert ([event["type"] for event in events], max(face.eyes_open) < 0.3) == (["arrived", "eyes_closed"], True)


def test_the_closed_share_is_of_the_last_minute_in_which_the_eyes_showed():
    assert play((30, SHUT), (45, OPEN), (15, SHUT), fps=10)[1].closed_share == pytest.approx(0.25, abs=0.02)
    assert play((10, OPEN), (20, COVERED), (10, SHUT), fps=10)[1].closed_share == pytest.approx(0.5, abs=0.02)
    assert play((2, COVERED))[1].to_dict()["eyes_open"] == [None, None]


def test_a_brief_dip_of_both_lids_is_a_blink_and_a_look_down_is_not():
    assert kinds((2, OPEN), (0.1, (0.55, 0.6)), (1, OPEN), fps=10) == ["arrived", "blink"]
    assert kinds((2, OPEN), (0.8, (0.55, 0.6)), (1, OPEN), (0.1, (0.3, 1.0)), (1, OPEN), fps=10) == ["arrived"]
