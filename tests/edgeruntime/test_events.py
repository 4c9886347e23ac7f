"""Events, from faces whose eyes and mouth are scripted."""

import math

import numpy as np
import pytest

from edgeruntime import Tracker, open_frames
from edgeruntime.events.watcher import Watcher
from edgeruntime.face.face import lids_stir
from tests.support.made_faces import made_face

OPEN, HALF, SHUT, COVERED = (1.0, 1.0), (0.55, 0.55), (0.05, 0.05), (math.nan, math.nan)
RATES = pytest.mark.parametrize("fps", [10, 30, 60])


def play(*script, fps=30, closed_after=1):
    """Each line is seconds, then the eyes, a mouth's opening, "away" or "gap", and perhaps the arguments of `face`.

    Gives the events and the last face.
    """
    watcher, time, events, last = Watcher(closed_after), 0.0, [], None
    for seconds, doing, *looks in script:
        time += seconds if doing == "gap" else 0
        eyes, mouth = doing if isinstance(doing, tuple) else OPEN, doing if isinstance(doing, float) else 0.0
        for _ in range(0 if doing == "gap" else round(seconds * fps)):
            time += 1 / fps
            watcher.watch([] if doing == "away" else [last := face(eyes, mouth, **dict(*looks))], time, events)
    return events, last


def face(eyes, mouth, yaw=0, pitch=0, smile=0, cover=0, size=100, stir=0.9, confidence=0.9):
    pose = {"yaw": yaw, "pitch": pitch, "roll": 0, "x": 0, "y": 0, "z": 60}
    measured = {"expressions": {"mouthSmileLeft": smile, "mouthSmileRight": smile}, "occlusion": np.full(68, cover)}
    made = made_face(np.eye(68, 2) * size, confidence, 1, eyes, mouth_open=mouth, pose=pose, **measured)
    made._stir = round(stir * 4096)
    return made


def kinds(*script, **options):
    return [event["type"] for event in play(*script, **options)[0]]


@RATES
def test_a_blink_has_its_time_and_duration(fps):
    arrived, blink = play((1, OPEN), (0.2, SHUT), (1, OPEN), fps=fps)[0]
    assert arrived == {"type": "arrived", "id": 1, "time": pytest.approx(1 / fps, abs=1e-5)}
    assert blink == {"type": "blink", "id": 1, "time": pytest.approx(1 + 1 / fps), "duration": pytest.approx(0.2)}


@pytest.mark.parametrize(("eyes", "stir", "blinks"), [(0.6, 0.95, 1), (0.6, 0.3, 0), (0.2, 0, 1), (0.9, 1, 0)])
def test_a_shallow_dip_is_a_blink_only_if_the_lids_pixels_stirred(eyes, stir, blinks):
    assert (
        kinds((1, OPEN, {"stir": 0}), (0.1, (eyes, eyes), {"stir": stir}), (1, OPEN, {"stir": 0})).count("blink")
        == blinks
    )


def test_a_brief_dip_of_both_lids_is_a_blink_and_a_look_down_is_not():
    assert kinds((2, OPEN), (0.1, (0.55, 0.6)), (1, OPEN), fps=10) == ["arrived", "blink"]
    assert kinds((2, OPEN), (0.8, (0.55, 0.6)), (1, OPEN), (0.1, (0.3, 1.0)), (1, OPEN), fps=10) == ["arrived"]


def test_the_lids_stir_in_a_blink_and_not_as_the_whole_face_moves(model, data):
    def stir(changed):
        tracker, frames = Tracker(model), [grays[12]] * 9 + [changed]
        return lids_stir([tracker.update(gray, at / 30) for at, gray in enumerate(frames)][-1][0])

    grays = [frame.gray for frame, _ in zip(open_frames(data / "clips/fluttering.mp4"), range(18), strict=False)]
    blinking = grays[12].copy()
    for x, y in model.detect(blinking)[0].points[36:48].reshape(2, 6, 2).mean(axis=1).astype(int):
        blinking[y - 22 : y + 22, x - 32 : x + 32] = grays[17][y - 22 : y + 22, x - 32 : x + 32]
    assert stir(blinking) > 0.7 > 0.3 > stir(np.roll(grays[12], 3, axis=0))


@RATES
@pytest.mark.parametrize(("eyes", "side"), [((0.1, 0.9), "left"), ((0.85, 0.1), "right")])
def test_a_wink_names_its_eye_and_is_no_blink(fps, eyes, side):
    _, wink = play((1, OPEN), (0.4, eyes), (1, OPEN), fps=fps)[0]
    assert (wink["type"], wink["eye"]) == ("wink", side)


@RATES
def test_closed_eyes_are_reported_once_and_then_their_opening(fps):
    _, closed, opened = play((1, OPEN), (3, SHUT), (1, OPEN), fps=fps)[0]
    assert (closed["type"], opened["type"]) == ("eyes_closed", "eyes_opened")
    assert (closed["time"], closed["duration"], opened["duration"]) == pytest.approx((1, 1, 3), abs=0.11)
    assert kinds((1, OPEN), (3, SHUT), fps=fps, closed_after=4) == ["arrived"]


@pytest.mark.parametrize("pause", [(0.5, "gap"), (0.5, "away"), (0.5, COVERED)])
def test_no_event_spans_a_long_gap(pause):
    assert kinds((1, OPEN), (0.7, SHUT), pause, (0.7, SHUT), (1, OPEN)) == ["arrived"]
    assert kinds((1, OPEN), (1, 1.0), (0.5, "gap"), (1, 1.0), (1, OPEN)) == ["arrived"]


@pytest.mark.parametrize("pause", [(0.07, "away"), (0.07, COVERED), (0.04, HALF)])
def test_a_frame_or_two_does_not_end_a_closure(pause):
    assert kinds((1, OPEN), (0.7, SHUT), pause, (0.7, SHUT)) == ["arrived", "eyes_closed"]


def test_closures_and_their_share_work_at_two_frames_a_second():
    events, last = play((6, OPEN), (2, SHUT), (2, OPEN), fps=2)
    assert [event["type"] for event in events] == ["arrived", "eyes_closed", "eyes_opened"]
    assert last.closed_share == pytest.approx(0.2, abs=0.025)


def test_a_camera_that_lights_every_second_frame_still_shows_blinks(model, data):
    tracker, events = Tracker(model), []
    for frame in open_frames(data / "reports/strobe.mp4"):
        tracker.update(frame.gray, frame.time)
        events += [event["type"] for event in tracker.events]
    assert events == ["arrived"] + ["blink"] * 4


@pytest.mark.parametrize(
    ("script", "events"),
    [
        ([(0.15, (0.1, 1.0))], ["blink"]),
        ([(0.1, SHUT), (0.3, (0.1, 1.0)), (0.1, SHUT)], ["blink"]),
        ([(0.5, (0.45, 1.0))], []),
        ([(0.3, OPEN, {"yaw": 30}), (1.5, (0.1, 1.0), {"yaw": 30}), (0.1, OPEN, {"yaw": 30})], []),
    ],
)
def test_one_eye_that_only_seems_to_shut_alone_is_no_wink(script, events):
    assert kinds((1, OPEN), *script, (1, OPEN))[1:] == events


@pytest.mark.parametrize("looks", [{"smile": 0.9}, {"pitch": -20}, {"yaw": 70}, {"size": 30}, {"confidence": 0.3}])
def test_eyes_that_cannot_be_judged_are_unknown_and_not_closed(looks):
    events, last = play((3, OPEN), (0.3, OPEN, looks), (3, SHUT, looks))
    assert ([event["type"] for event in events], last.to_dict()["eyes_open"]) == (["arrived"], [None, None])
    assert last.closed_share < 0.05


@pytest.mark.parametrize(("seen", "yawns"), [(0.6, 1), (0, 0)])
def test_a_yawn_counts_behind_a_hand_if_some_of_it_was_seen(seen, yawns):
    assert kinds((1, OPEN), (seen, 1.0), (2.5, 0.3, {"cover": 0.9}), (1, OPEN)).count("yawn") == yawns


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
    assert [event["type"] for event in events] == ["arrived", "eyes_closed"]
    assert face.eyes_open == pytest.approx((0.2 / 0.6, 0.2 / 0.6), abs=0.005)  # against a stranger's usual opening


def test_the_closed_share_is_of_the_last_minute_in_which_the_eyes_showed():
    assert play((30, SHUT), (45, OPEN), (15, SHUT), fps=10)[1].closed_share == pytest.approx(0.25, abs=0.02)
    assert play((10, OPEN), (20, COVERED), (10, SHUT), fps=10)[1].closed_share == pytest.approx(0.5, abs=0.02)
    assert play((2, COVERED))[1].to_dict()["eyes_open"] == [None, None]


def test_quick_blinks_are_no_part_of_the_closed_share_and_slow_ones_are():
    assert play(*[(0.8, OPEN), (0.2, SHUT)] * 9)[1].closed_share == 0
    assert play(*[(1.5, OPEN), (0.5, SHUT)] * 9)[1].closed_share == pytest.approx(0.25, abs=0.01)
