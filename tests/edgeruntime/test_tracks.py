"""What the tracker decides, on an engine whose answers are scripted."""

import time

import pytest

from edgeruntime.detection.grouping import Candidate
from tests.support.scripted import FRAME, Stage, fit_at


def test_momentum_carries_a_face_that_speeds_up_beyond_the_fits_reach():
    stage = Stage(reach=30)
    stage.show(100)
    stage.engine.searching = False
    assert [stage.show(x) for x in (125, 165, 215, 270)] == [{1: 125}, {1: 165}, {1: 215}, {1: 270}]


def test_a_lost_face_is_tried_again_at_its_place_for_a_second():
    for absent, expected in ((10, {1: 105}), (40, {})):
        stage = Stage()
        stage.show(100)
        stage.engine.searching = False
        assert not any(stage.show() for _ in range(absent))
        assert stage.show(105) == expected


def test_two_tracks_never_report_one_face_and_it_stays_with_its_own():
    stage = Stage(reach=90)
    stage.show(100)
    assert stage.show(100, 180) == {1: 100, 2: 180}
    assert stage.show(178) == {2: 178}
    assert stage.show(176) == {2: 176}


@pytest.mark.parametrize(("x", "id"), [(220, 1), (400, 2)])
def test_only_a_face_near_a_lost_one_gets_its_id(x, id):
    stage = Stage()
    stage.show(100)
    stage.show()
    assert stage.show(x) == {id: x}


def test_a_face_is_remembered_for_as_long_as_another_stands_before_it():
    stage = Stage()
    stage.show(300)
    stage.show(300, 400)
    for x in [*range(400, 300, -5), *[300] * 150, *range(300, 200, -5)]:
        assert stage.show(x) == {2: x}
    assert stage.show(300, 195) == {1: 300, 2: 195}


@pytest.mark.parametrize(
    ("usual", "gap", "id"), [(1 / 30, 1.5, 1), (1 / 30, 2.5, 2), (1 / 30, 3600, 2), (5, 6, 1), (5, 99, 2)]
)
def test_an_id_does_not_outlast_a_gap_in_the_frames(usual, gap, id):
    stage = Stage()
    assert [stage.show(100, step=usual) for _ in range(3)] == [{1: 100}] * 3
    assert stage.show(100, step=gap) == {id: 100}


@pytest.mark.parametrize("step", [4, 1000 / 30, 1e9 / 30])
def test_times_in_milliseconds_or_nanoseconds_are_refused(step):
    stage, time_lapse = Stage(), Stage(check_times=False)
    with pytest.raises(ValueError, match="must be in seconds"):
        for _ in range(6):
            stage.show(100, step=step)
    assert all(time_lapse.show(100, step=step) for _ in range(6))


def test_a_camera_that_really_is_slow_is_not_refused(monkeypatch):
    stage = Stage()
    monkeypatch.setattr(time, "monotonic", lambda: stage.time)
    assert [stage.show(100, step=10) for _ in range(8)] == [{1: 100}] * 8


@pytest.mark.parametrize(("recording", "searches"), [(True, 2), (False, 1)])
def test_only_a_recording_is_searched_in_full_after_a_cut(recording, searches):
    stage = Stage(recording=recording)
    assert [stage.show(100, frame=FRAME + level) for level in (0, 3, 80, 82)] == [{1: 100}] * 4
    assert stage.engine.full_searches == searches


@pytest.mark.parametrize(("width", "ids"), [(70, [1]), (100, [1, 2])])
def test_a_smaller_face_is_lost_once_it_lies_mostly_in_another(width, ids):
    stage = Stage(reach=60)
    stage.show(300)
    stage.show(300, 400)
    stage.engine.searching, stage.engine.widths = False, {345: width}
    assert list(stage.show(300, 365)) == [1, 2]
    assert list(stage.show(300, 345)) == ids


@pytest.mark.parametrize(
    ("step", "strong", "at_once"), [(1 / 30, False, False), (1 / 30, True, True), (0.5, False, True)]
)
def test_in_company_a_weak_candidate_waits_for_the_next_frame_if_that_is_soon(step, strong, at_once):
    stage = Stage()
    stage.show(100)
    stage.engine.finds_strong = strong
    stage.engine.search_on = lambda *_: [Candidate(fit_at(600 + 240j).box, 1)] if stage.engine.searching else []
    assert (2 in stage.show(100, 600, step=step)) == at_once
    stage.engine.searching = False
    assert stage.show(100, 600, step=step) == {1: 100, 2: 600}


@pytest.mark.parametrize(
    ("company", "beliefs", "is_found"),
    [
        ([100], (0.08, 0.5), True),
        ([100], (0.08, 0.08, 0.5), True),
        ([100], (0.08, 0.08, 0.08, 0.5), False),
        ([100], (0.01, 0.5), False),
        ([], (0.08, 0.5), False),
    ],
)
def test_in_company_a_near_miss_is_tried_in_two_more_frames(company, beliefs, is_found):
    stage, seen = Stage(), []
    stage.show(*company)
    for stage.engine.belief in beliefs:
        seen.append(600 in stage.show(*company, 600).values())
        stage.engine.searching = False
    assert seen == [False] * (len(beliefs) - 1) + [is_found]


@pytest.mark.parametrize(("step", "due"), [(1 / 30, 2), (5, 15)])
def test_when_frames_stop_a_face_leaves_once_and_on_time(step, due):
    stage, heard = Stage(), []
    assert [stage.show(100, step=step) for _ in range(3)] == [{1: 100}] * 3
    for tenth in range(1, 200):
        stage.tracker.wait(stage.time + tenth / 10)
        heard += [(event["type"], tenth / 10) for event in stage.tracker.events]
    assert heard == [("left", pytest.approx(due, abs=0.11))]
