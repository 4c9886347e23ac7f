"""What is tried before a fit is believed, and for how long a followed face goes unchecked."""

import cv2
import numpy as np
import pytest

from edgeruntime import Tracker
from edgeruntime.inference import vetting
from edgeruntime.inference.engine import Engine
from fernmark_trainer import load_dataset


def test_steep_retries_find_more_rolled_faces(model, data, monkeypatch):
    pictures = []
    for index, face in enumerate(load_dataset(data / "faces/test-lfpw").faces[:40]):
        gray, turn = face.read(), cv2.getRotationMatrix2D(tuple(face.points.mean(axis=0)), 58 * (-1) ** index, 1)
        pictures.append(cv2.warpAffine(gray, turn, gray.shape[::-1]))

    def found():
        return sum(any(abs(face.pose["roll"]) > 35 for face in model.detect(gray)) for gray in pictures)

    with_them = found()
    monkeypatch.setattr(vetting, "STEEP_ROLLS", ())
    assert with_them >= found() + 4


def test_the_smallest_size_takes_faces_below_the_smallest_window(model, data, monkeypatch):
    pictures = []
    for face in load_dataset(data / "faces/test-lfpw").faces[:60]:
        factor = 17 / np.ptp(face.points[:, 0])
        pictures.append(cv2.resize(face.read(), None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA))

    def found(min_size):
        return sum(bool(model.detect(gray, min_size)) for gray in pictures)

    with_smaller_starts = found(24)
    assert found(26) < with_smaller_starts / 3
    monkeypatch.setattr(vetting, "SHRINKS", ())
    assert with_smaller_starts >= found(24) + 3


def test_a_face_that_barely_passes_is_not_reported_as_sure(model, hopper, monkeypatch):
    sure = model.detect(hopper)[0].confidence
    for logit in np.arange(8, 0, -0.25):  # the verifier grows less sure, until the face is refused
        monkeypatch.setattr(vetting, "_logit", lambda *_, logit=logit: logit)
        if not (faces := model.detect(hopper)):
            break
        last = faces[0].confidence
    assert last < 0.15 < 0.9 < sure


@pytest.mark.parametrize(("logit", "most_frames"), [(3, 1), (20, 32)])
def test_a_followed_face_is_dropped_once_the_verifier_doubts_it(model, hopper, monkeypatch, logit, most_frames):
    """The picture stays, so the short cascade alone would follow it for ever."""
    tracker, opinion = Tracker(model, max_faces=1), [20]
    monkeypatch.setattr(vetting, "_logit", lambda *_: opinion[0])
    assert tracker.update(hopper, 0)
    for frame in range(1, 80):
        opinion[0] = logit if frame > 40 else max(logit, 6)
        assert tracker.update(hopper, frame / 30)
    opinion[0] = -8
    seen = [bool(tracker.update(hopper, frame / 30)) for frame in range(80, 120)]
    assert not any(seen[most_frames - 1 :])
    assert seen[0] == (logit == 20)


@pytest.mark.parametrize(("confidence", "count"), [(0.3, 1), (0.8, 2)])
def test_a_doubtful_face_on_a_neck_goes_even_if_it_is_found_first(model, hopper, monkeypatch, confidence, count):
    boxes = iter([(210, 315, 310, 400), (178, 162, 354, 332)])

    def verify(engine, gray, *_):
        box = next(boxes)
        fit = engine.locate(gray, box, 1)
        fit.box, fit.confidence = box, confidence
        return fit

    monkeypatch.setattr(Engine, "search", lambda *_: [None, None])
    monkeypatch.setattr(Engine, "verify", verify)
    assert len(model.detect(hopper)) == count


@pytest.mark.parametrize(("logits", "stays"), [((20, 2.5), False), ((20, 6, 2.5), True)])
def test_a_plain_face_that_turns_doubtful_at_once_has_gone(model, hopper, monkeypatch, logits, stays):
    tracker = Tracker(model, max_faces=1)
    for frame, logit in enumerate(np.repeat(logits, 35).tolist()):
        monkeypatch.setattr(vetting, "_logit", lambda *_, logit=logit: logit)
        faces = tracker.update(hopper, frame / 30)
    assert bool(faces) == stays
