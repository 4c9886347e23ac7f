import cv2
import numpy as np
import pytest

from benchmarks import scenes
from benchmarks.bench import Bench
from benchmarks.suites import tracking
from edgeruntime import Model, Tracker
from edgeruntime.api.model import data_of, engine_of
from edgeruntime.kernels.numpy_twins.backend import NumpyBackend
from edgeruntime.model.geometry import overlap
from edgeruntime.sources.pictures import list_pictures, read_picture
from tests.support.faces import HOPPER_BOX

EMPTY = np.full((480, 640), 90, np.uint8)


@pytest.fixture(scope="module")
def scene(model, hopper):
    """A frame with a head at each (centre, width, roll)."""
    points, head = model.locate(hopper, HOPPER_BOX).points, np.zeros_like(hopper)
    head[60:370, 140:390] = np.maximum(hopper[60:370, 140:390], 1)

    def draw(*heads):
        frame = EMPTY
        for place in heads:
            layer = scenes.placed(head, points, *place)[0]
            frame = np.where(layer > 0, layer, frame)
        return frame

    return draw


def ids(results):
    return [[face.id for face in faces] for faces in results]


def test_two_people_keep_their_ids_as_they_pass(model, scene):
    frames = (scene((complex(100 + 7 * at, 130), 90), (complex(540 - 7 * at, 350), 110)) for at in range(60))
    results = tracking.follow(model, frames)
    assert ids(results) == [[1, 2]] * 60
    assert len({face.box[1] < 240 for faces in results for face in faces if face.id == 1}) == 1


def test_backends_track_alike(model, numpy_model, scene):
    frames = [EMPTY] * 3 + [scene((complex(200 + 5 * at, 240), 100, at)) for at in range(25)]
    first, second = (
        [face.to_json() for faces in tracking.follow(each, frames) for face in faces] for each in (model, numpy_model)
    )
    assert first == second != []


@pytest.mark.parametrize("fps", [2, 12, 30, 120])
def test_a_new_face_is_found_within_half_a_second_at_any_rate(model, scene, fps):
    tracker, shown = Tracker(model), scene((500 + 380j, 64))
    assert not any(tracker.update(EMPTY, at / fps) for at in range(7))
    assert any(tracker.update(shown, at / fps) for at in range(7, 8 + fps // 2))


def test_a_face_keeps_its_id_through_a_short_absence_only(model, scene):
    shown = scene((320 + 240j, 120))
    results = ids(tracking.follow(model, [shown] * 3 + [EMPTY] * 15 + [shown] * 15 + [EMPTY] * 90 + [shown] * 15))
    assert results[3:18] == [[]] * 15
    assert (results[32], results[-1]) == ([1], [2])


def test_a_frame_of_another_size_or_an_earlier_time_begins_anew(model, scene):
    tracker, shown = Tracker(model), scene((320 + 240j, 120))
    assert ids([tracker.update(shown, 5), tracker.update(shown[50:], 6), tracker.update(shown[50:], 0)]) == [
        [1],
        [2],
        [3],
    ]
    with pytest.raises(ValueError, match="time"):
        tracker.update(shown, np.nan)


def test_max_faces_takes_the_nearest(model, scene):
    tracker, shown = Tracker(model, max_faces=1), scene((120 + 200j, 70), (420 + 240j, 150))
    assert [[face.box[0] > 300 for face in tracker.update(shown, at / 30)] for at in range(20)] == [[True]] * 20


@pytest.mark.parametrize("direction", [-1, 1])
def test_a_slow_roll_is_followed_and_measured(model, scene, direction):
    angles = direction * np.arange(-10, 61).clip(0)
    results = tracking.follow(model, (scene((320 + 240j, 150, angle)) for angle in angles))
    assert ids(results) == [[1]] * 71
    rolls = np.array([faces[0].pose["roll"] for faces in results])
    assert np.abs(rolls - rolls[10] - angles)[10:].max() < 4


def test_real_clips_have_one_id_a_person(data):
    assert [figure for figure in tracking.real_clips(Bench(data=data)) if not figure.met] == []


@pytest.fixture
def searched(model, monkeypatch):
    """The number of windows in each of the detector's scans, and whether it was a quick one."""
    scans, scan = [], engine_of(model).finder.scan

    def counted(atlas, plan, quick=False):
        scans.append((len(plan.origins), quick))
        return scan(atlas, plan, quick)

    monkeypatch.setattr(engine_of(model).finder, "scan", counted)
    return scans


def test_a_still_room_is_mostly_not_searched_again(model, hopper, searched):
    tracking.follow(model, scenes.noisy_copies(np.tile(hopper[360:] // 2 + 60, (2, 1)), 133, 0))
    windows = [count for count, _ in searched]
    assert windows[0] / 10 < sum(windows[13:]) < windows[0] / 4


def test_the_first_round_in_company_does_not_repeat_the_full_search(model, scene, searched):
    tracking.follow(model, [scene((320 + 240j, 120))] * 26)
    assert 0 < sum(count for count, _ in searched[1:]) < searched[0][0] / 8


@pytest.mark.parametrize(("changes", "expected"), [(0, False), (99, True)])
def test_only_a_background_that_changes_gets_quick_scans(model, scene, searched, changes, expected):
    shown, rng = scene((320 + 240j, 70)), np.random.default_rng(0)
    walls = [rng.integers(30, 250, (60, 80), np.uint8).repeat(8, 0).repeat(8, 1) for _ in range(changes + 1)]
    tracking.follow(model, (np.where(shown == EMPTY, walls[min(at, changes)], shown) for at in range(60)))
    assert any(quick for _, quick in searched) == expected


@pytest.mark.parametrize("fps", [2, 12, 30, 120])
@pytest.mark.parametrize("before", [0.5, 1.5])
def test_a_second_face_is_found_within_a_second_at_any_rate(model, scene, fps, before):
    tracker, alone, both = Tracker(model), scene((150 + 200j, 120)), scene((150 + 200j, 120), (500 + 380j, 64))
    first = round(before * fps) + 1
    counts = [len(tracker.update(alone if at < first else both, at / fps)) for at in range(first + fps)]
    assert (counts[first - 1], counts[-1]) == (1, 2)


def test_a_face_that_fades_in_is_still_found(model, scene):
    shown = scene((320 + 240j, 120))
    frames = (np.rint(EMPTY + min(at / 300, 1) * (shown - EMPTY.astype(float))).astype(np.uint8) for at in range(380))
    assert ids(tracking.follow(model, frames))[-1] == [1]


@pytest.mark.parametrize("seed", range(6))
def test_a_newcomer_who_passes_in_front_swaps_no_ids(model, hopper, seed):
    points = model.locate(hopper, HOPPER_BOX).points
    mirrored = hopper[:, ::-1].copy(), (hopper.shape[1] - 1, 0) + points * (-1, 1)
    assert tracking.crossing_faults(model, scenes.crossing((hopper, points), mirrored, seed)) == (False, False)


def test_a_hundred_crossings_of_real_heads_swap_no_ids(data):
    assert [figure.value for figure in tracking.crossings(Bench(data=data))] == [0, 0]


def test_a_recording_of_unrelated_pictures_gives_the_faces_that_detect_finds(model, data):
    pictures = [read_picture(path) for path in list_pictures(data / "faces/free/fairface-wide")[:60]]
    tracker = Tracker(model, recording=True)
    for at, gray in enumerate(pictures):
        tracked = [face.box for face in tracker.update(gray, at / 30)]
        upright = [face for face in model.detect(gray) if abs(face.pose["roll"]) < 45]
        assert all(any(overlap(face.box, box) > 0.6 for box in tracked) for face in upright)


def test_a_wink_is_on_the_side_where_the_picture_shows_it(model, data):
    gray = [gray for gray, _ in scenes.clip(data / "clips/wink.mp4")][40]
    left, right = model.detect(gray)[0].eyes_open
    assert left < 0.5 < right


def test_expressions_keep_the_persons_sides_in_a_mirror(numpy_model, data):
    gray = read_picture(data / "reports/own-left-smirk.png")
    for picture, mirrored in ((gray, False), (gray[:, ::-1], True)):
        expressions = Tracker(numpy_model, mirrored=mirrored).update(picture, 0)[0].to_dict()["expressions"]
        assert expressions["mouthSmileLeft"] > expressions["mouthSmileRight"] + 0.05


@pytest.mark.parametrize("kernel", ["step", "describe"])
@pytest.mark.parametrize("frames_before", [0, 3])
def test_a_tracker_survives_an_interrupted_frame(model, hopper, kernel, frames_before):
    class Interrupted(NumpyBackend):
        is_armed = False

    def once(self, *arguments):
        if self.is_armed:
            self.is_armed = False
            raise KeyboardInterrupt
        getattr(NumpyBackend, kernel)(*arguments)

    setattr(Interrupted, kernel, once)
    backend, cut_off = Interrupted(), hopper[:320]  # so that every frame measures where the eyes are
    trackers = [Tracker(Model(data_of(model), backend)) for _ in range(2)]
    for tracker in trackers:
        assert all(tracker.update(cut_off, at / 30) for at in range(frames_before))
        backend.is_armed = True
        with pytest.raises(KeyboardInterrupt):
            tracker.update(cut_off, frames_before / 30)
    trackers[0].finish()
    assert [event["type"] for event in trackers[0].events] == ["left"] * (frames_before > 0)
    assert ids([trackers[1].update(cut_off, at / 30) for at in range(4, 30)])[-1] == [1]


@pytest.mark.parametrize(("brighter", "blinks"), [(0, 1), (40, 0)])
def test_no_event_spans_a_cut_in_a_recording(model, data, brighter, blinks):
    frames = list(scenes.clip(data / "clips/blinks-in-glasses.mp4"))

    def blinks_in(shot):
        tracker, found = Tracker(model, recording=True), []
        for gray, time in frames:
            tracker.update(cv2.add(gray, brighter) if shot[0] <= time < shot[1] else gray, time)
            found += [(event["time"], event["duration"]) for event in tracker.events if event["type"] == "blink"]
        return found

    began, duration = max(blinks_in((0, 0)), key=lambda blink: blink[1])
    assert sum(abs(time - began) < 0.2 for time, _ in blinks_in((began - 0.01, began + duration - 0.01))) == blinks
