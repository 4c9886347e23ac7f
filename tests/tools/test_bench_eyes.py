import itertools

import numpy as np
import pytest

from benchmarks import clips, eye_labels, scenes
from benchmarks.bench import Bench
from benchmarks.eye_labels import Stretch
from benchmarks.suites import eyes

TIMES = np.arange(300) / 30
BLINK = Stretch("blink", 31, 33)


def event(kind, frame, frames=3):
    return {"type": kind, "id": 1, "time": frame / 30, "duration": frames / 30}


@pytest.mark.parametrize(
    ("events", "found", "false"),
    [
        ([], 0, 0),
        ([event("blink", 30)], 1, 0),
        ([event("blink", 30, 1), event("blink", 33, 1)], 1, 1),
        ([event("blink", 45)], 0, 1),
        ([event("wink", 31)], 0, 1),
        ([event("blink", 110), event("eyes_closed", 120, 30)], 0, 0),
        ([event("eyes_closed", 80, 30)], 0, 1),
        ([{"type": "arrived", "id": 1, "time": 0.0}, {"type": "yawn", "id": 1, "time": 8.0}], 0, 1),
    ],
)
def test_events_are_matched_to_labels_one_to_one(events, found, false):
    score = eye_labels.score([BLINK, Stretch("uncertain", 100, 159)], events, TIMES)
    assert (len(score.found), len(score.missed), len(score.false)) == (found, 1 - found, false)
    assert score.seconds == pytest.approx(8)


def test_a_blink_between_the_frames_shown_counts_neither_way():
    labels = [BLINK, Stretch("blink", 61, 61), Stretch("blink", 91, 91)]
    score = eye_labels.score(labels, [event("blink", 60)], TIMES, eyes.frames_at(15, TIMES))
    assert score[:3] == ([], [BLINK], [])


@pytest.mark.parametrize(("fps", "kept"), [(30, 60), (25, 60), (12, 48)])
def test_a_clip_is_thinned_to_15_fps(fps, kept):
    assert len(eyes.frames_at(15, (np.arange(4 * fps) / fps).round(3))) == kept


def test_labels_are_of_known_kinds_and_do_not_overlap():
    for labels in eye_labels.stretches().values():
        assert {label.kind for label in labels} <= {*eye_labels.JUDGED, "uncertain"}
        assert all(0 <= label.first <= label.last for label in labels)
        assert all(one.last < other.first for one, other in itertools.pairwise(labels))


def test_every_clip_is_labelled_within_its_length(data):
    paths = clips.paths(Bench(data=data))
    assert paths.keys() == eye_labels.stretches().keys()
    for name, labels in eye_labels.stretches().items():
        if labels:
            assert labels[-1].last < sum(1 for _ in scenes.clip(paths[name])), name
