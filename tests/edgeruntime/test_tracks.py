"""What the tracker decides, on an engine whose answers are scripted."""

import time

import pytest

from edgeruntime.tracking import tracks
from tests.support.scripted import FRAME, ScriptedSweep, Stage


@pytest.fixture(autouse=True)
def scripted_sweep(monkeypatch):
    monkeypatch.setattr(tracks, "Sweep", ScriptedSweep)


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
    stage.show(100, 180)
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
    assert [stage.show(300, 400) for _ in range(2)][-1] == {1: 300, 2: 400}
    for x in [*range(400, 300, -5), *[300] * 150, *range(300, 200, -5)]:
        assert stage.show(x) == {2: x}
    stage.show(300, 195)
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


@pytest.mark.parametrize(
    ("shares", "searches"),
    [((0, 0, 0.5, 0), 2), ((0.2, 0.3, 0.4, 0.5, 0.5), 1), ((0.3, 0, 0.4, 0, 0.4), 1), ((0.3, 0.4, 0.65), 2)],
)
def test_a_moving_camera_is_no_cut(shares, searches):
    stage, frame = Stage(recording=True), FRAME.copy()
    for share in (0, *shares):
        frame[:, : round(share * frame.shape[1])] += 50
        assert stage.show(100, frame=frame) == {1: 100}
    assert stage.engine.full_searches == searches


@pytest.mark.parametrize(("step", "counts"), [(1 / 30, [1, 2, 3, 3]), (1 / 5, [3, 3, 3, 3])])
def test_on_a_quick_stream_candidates_wait_their_turn_and_none_is_dropped(step, counts):
    stage = Stage()
    stage.show(step=step)
    shown = [stage.show(100, 300, 500, step=step)]
    stage.engine.searching = False
    shown += [stage.show(100, 300, 500, step=step) for _ in range(3)]
    assert list(map(len, shown)) == counts


def test_the_nearest_of_several_candidates_is_chosen_with_one_fit_for_each():
    stage = Stage(max_faces=1)
    stage.engine.widths = {300: 140}
    assert (stage.show(100, 300, 500), stage.engine.verifications) == ({1: 300}, 3)


@pytest.mark.parametrize(("width", "ids"), [(70, [1]), (100, [1, 2])])
def test_a_smaller_face_is_lost_once_it_lies_mostly_in_another(width, ids):
    stage = Stage(reach=60)
    stage.show(300)
    assert [stage.show(300, 400) for _ in range(2)][-1] == {1: 300, 2: 400}
    stage.engine.searching, stage.engine.widths = False, {345: width}
    assert list(stage.show(300, 365)) == [1, 2]
    assert list(stage.show(300, 345)) == ids


@pytest.mark.parametrize(
    ("company", "step", "at_once"), [([100], 1 / 30, False), ([100], 0.5, True), ([], 1 / 30, True)]
)
def test_in_company_a_candidate_is_fitted_in_the_next_frame_if_that_is_soon(company, step, at_once):
    stage = Stage()
    stage.show(*company)
    assert (600 in stage.show(*company, 600, step=step).values()) == at_once
    stage.engine.searching = False
    assert 600 in stage.show(*company, 600, step=step).values()


@pytest.mark.parametrize(("evidence", "checks"), [(20, 1), (2, 4), (-1, 70)])
def test_the_weaker_its_evidence_the_more_often_a_track_is_checked(evidence, checks):
    stage = Stage()
    stage.engine.evidence = max(evidence, 0.01)
    stage.show(100)
    stage.engine.evidence = evidence
    assert [stage.show(100) for _ in range(70)] == [{1: 100}] * 70
    assert stage.engine.checks == pytest.approx(checks, abs=1)


@pytest.mark.parametrize(
    ("checks", "shown"), [((-3.5, 0, -3.5, 0), [1, 1, 1, 1]), ((-3.5, -3.5, -3.5), [1, 0, 0]), ((-9, 0, 5), [0, 0, 1])]
)
def test_a_track_outlasts_one_doubt_but_neither_two_in_a_row_nor_a_grave_one(checks, shown):
    stage = Stage()
    stage.engine.evidence = 0.01
    assert [stage.show(100), stage.show(100)] == [{1: 100}] * 2
    assert [len(stage.show(100)) for stage.engine.evidence in checks] == shown


@pytest.mark.parametrize(
    ("confidence", "checks", "first_shown"),
    [(0.05, [5] * 6, 3), (0.05, [8, 0, 0, 2, 2, 2], None), (0.05, [2] * 16 + [9] * 9, None), (0.005, [9] * 6, None)],
)
def test_a_face_that_only_just_fails_is_reported_once_several_checks_speak_for_it(confidence, checks, first_shown):
    stage = Stage()
    stage.engine.confidence = confidence
    assert stage.show(100) == {}
    stage.engine.searching = False
    shown = [at for at, stage.engine.evidence in enumerate(checks) if stage.show(100) == {1: 100}]
    assert shown == ([] if first_shown is None else list(range(first_shown, len(checks))))


@pytest.mark.parametrize(("inside", "outside"), [(10, -10), (1270, 1290)])
def test_a_face_whose_middle_has_left_the_frame_is_lost(inside, outside):
    stage = Stage()
    assert [stage.show(x) for x in (inside, outside, outside)] == [{1: inside}, {}, {}]


@pytest.mark.parametrize(("height", "shown"), [(241, {1: 100}), (240, {})])
def test_a_face_whose_middle_lies_below_the_frame_begins_no_track(height, shown):
    assert Stage().show(100, frame=FRAME[:height]) == shown


def test_a_face_that_has_shrunk_away_is_lost():
    stage = Stage()
    stage.engine.widths = {110: 25, 120: 23}
    assert [stage.show(x) for x in (100, 110, 120)] == [{1: 100}, {1: 110}, {}]


@pytest.mark.parametrize(("step", "due"), [(1 / 30, 2), (5, 15)])
def test_when_frames_stop_an_id_ends_once_and_on_time(step, due):
    stage, heard = Stage(), []
    assert [stage.show(100, step=step) for _ in range(3)] == [{1: 100}] * 3
    for tenth in range(1, 200):
        stage.tracks.wait(stage.time + tenth / 10)
        heard += [(id, tenth / 10) for id in stage.tracks.ended]
    assert heard == [(1, pytest.approx(due, abs=0.11))]
