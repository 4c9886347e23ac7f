"""Following faces from frame to frame."""

import itertools
import math

import numpy as np

from edgeruntime.inference.checks import check_gray, check_search
from edgeruntime.inference.face import Face, overlap
from edgeruntime.inference.finder import Candidate
from edgeruntime.inference.model import DEFAULT_MIN_CONFIDENCE, DEFAULT_MIN_SIZE, Model
from edgeruntime.inference.starts import LEAPS, vary
from edgeruntime.model.scales import PIXEL, SCORE_BITS
from edgeruntime.tracking.measures import DEFAULT_FIELD_OF_VIEW, FrameGauge
from edgeruntime.tracking.search import Sweep
from edgeruntime.tracking.smoothing import ShapeFilter, Smoother
from edgeruntime.tracking.track import Track

MEMORY_SECONDS = 2.0  # a face that comes back to its place within this time keeps its id
RETRY_SECONDS = 1.0  # and for this long it is looked for there in every frame
# Taken off the logit that a fit is a face. It takes less to go on with a track than to take it up again.
_FOLLOW_SUSPICION, _RETURN_SUSPICION = 3.5, 6.5
_BEGIN_CAUTION = 0.6  # on top of a search's own: in video, noise gives a look-alike a new chance at every sweep
_STRONG_SCORE, _PATIENCE_SECONDS = 40 << SCORE_BITS, 0.15  # a weaker candidate may wait this long for its fit
_SMALLEST_SHARE = 0.5  # of `min_size`: a tracked face may shrink this far
_SAME_PERSON = 1.5  # face widths from where a lost one was
_LOST_WITHOUT_DETECTOR = 2  # frames; for a model without a confidence


class Tracker:
    """Fits each face from where its last shape lay; the detector only looks for new ones. One for each stream.

    `field_of_view` is in degrees across the frame's longer side, and scales `pose["z"]`.
    """

    def __init__(
        self,
        model: Model,
        min_size: float = DEFAULT_MIN_SIZE,
        max_faces: int | None = None,
        min_confidence: float = DEFAULT_MIN_CONFIDENCE,
        field_of_view: float = DEFAULT_FIELD_OF_VIEW,
        smooth: bool = True,
    ) -> None:
        check_search(min_size, max_faces, min_confidence)
        if not 0 < field_of_view < 180:
            raise ValueError(f"field_of_view must be between 0 and 180 degrees, not {field_of_view}")
        self._model, self._smooth = model, smooth
        self._min_size, self._max_faces, self._min_confidence = min_size, max_faces or math.inf, min_confidence
        self._gauge = FrameGauge(model.measures, 0, 0, field_of_view)
        self._filter = ShapeFilter(model.data)
        self._tracks: list[Track] = []
        self._ids = itertools.count(1)
        self._time = -math.inf
        self._sweep: Sweep | None = None
        self._waiting: list[tuple[float, Candidate]] = []  # from the search, with when they were found

    def update(self, gray: np.ndarray, time: float) -> list[Face]:
        """The faces in an (H, W) uint8 frame taken at `time` seconds, oldest track first."""
        check_gray(gray)
        if not math.isfinite(time):
            raise ValueError(f"time must be a finite number of seconds, not {time}")
        time = float(time)
        if gray.shape != self._gauge[1:3] or time < self._time:  # another stream
            self._gauge = self._gauge._replace(height=gray.shape[0], width=gray.shape[1])
            self._tracks, self._sweep, self._waiting = [], None, []
        stopped, self._time = time == self._time, time

        faces: dict[Track, Face] = {}
        self._tracks = [track for track in self._tracks if not track.misses or time - track.seen_at < MEMORY_SECONDS]
        for track in sorted(self._tracks, key=lambda track: track.misses > 0):
            if len(faces) >= self._max_faces or not self._follow(gray, track, faces):
                track.misses += 1
        if len(faces) < self._max_faces:
            self._search(gray, faces, stopped)
        return [faces[track].only(self._model.data.reported) for track in self._tracks if track in faces]

    def _follow(self, gray: np.ndarray, track: Track, faces: dict[Track, Face]) -> bool:
        fitter, believes = self._model.fitter, self._model.readout.believes
        has_confidence = self._model.data.calibration is not None
        if track.misses:
            if self._time - track.seen_at > RETRY_SECONDS or not has_confidence:
                return False
            frame = vary(track.frame, LEAPS[track.misses // 2 % len(LEAPS)]) if track.misses % 2 else track.frame
            state = fitter.fit(gray, frame, 1)
            return believes(state, self._min_confidence, _RETURN_SUSPICION) and self._accept(track, state, faces)

        state = fitter.fit(gray, track.expected(self._time), 1)
        if not has_confidence:
            return self._detector_agrees(gray, track, state) and self._accept(track, state, faces)
        if not believes(state, self._min_confidence, _FOLLOW_SUSPICION):
            state = fitter.improve(gray, track.frame, state, 4)
            if not believes(state, self._min_confidence, _FOLLOW_SUSPICION):
                return False
        return self._accept(track, state, faces)

    def _detector_agrees(self, gray: np.ndarray, track: Track, state: np.ndarray) -> bool:
        """Without a confidence, only the detector can tell that a face has gone."""
        seen = self._model.sees_face_in(gray, self._model.fitter.frame_of(state))
        track.unconfirmed = 0 if seen else track.unconfirmed + 1
        return track.unconfirmed < _LOST_WITHOUT_DETECTOR

    def _accept(self, track: Track, state: np.ndarray, faces: dict[Track, Face]) -> bool:
        """Report the fit as this track's face, unless it has left the frame, shrunk away or slid onto another."""
        face, frame = self._model.readout.face(state, self._gauge), self._model.fitter.frame_of(state)
        box, size = face.box, math.hypot(frame.cos, frame.sin) / PIXEL
        inside = 0 <= frame.x < self._gauge.width * PIXEL and 0 <= frame.y < self._gauge.height * PIXEL
        if (
            not inside
            or size < _SMALLEST_SHARE * self._min_size * self._model.face_share
            or any(overlap(box, other.box) > 0.45 for other in faces)
        ):
            return False
        gap = self._time - track.seen_at
        track.move_to(frame, box, self._time)
        points = track.smoother.update(face.points, face.sigma, size, gap) if self._smooth else face.points
        faces[track] = Face(points, face.confidence, face.sigma, face.occlusion, self._gauge, track.id)
        return True

    def _search(self, gray: np.ndarray, faces: dict[Track, Face], stopped: bool) -> None:
        """The first frame is searched in full, and so is one whose timestamp gives nothing to pace by."""
        model, known = self._model, [track.box for track in faces]
        if self._sweep is None or stopped:
            self._sweep = Sweep(model, gray.shape[0], gray.shape[1], self._min_size, self._time)
            due = model.candidates(gray, self._min_size)
            if self._max_faces < len(due):
                due.sort(key=lambda found: found.box[0] - found.box[2])  # the nearest people, as `detect` has it
        else:
            due = self._pace(self._sweep.advance(gray, self._time, known))
        for candidate in due:
            if len(faces) >= self._max_faces:
                break
            state = model.verify(gray, candidate, known, self._min_size, self._min_confidence, _BEGIN_CAUTION)
            if state is not None and self._begin(state, faces):
                known = [track.box for track in faces]

    def _pace(self, found: list[Candidate]) -> list[Candidate]:
        """The candidates to fit now: the best, and those that cannot wait. Clutter would otherwise stall a frame."""
        if not found and not self._waiting:
            return []
        queue = sorted(
            [*self._waiting, *((self._time, candidate) for candidate in found)], key=lambda entry: -entry[1].score
        )
        urgent = [
            place == 0 or candidate.score >= _STRONG_SCORE or self._time - since > _PATIENCE_SECONDS
            for place, (since, candidate) in enumerate(queue)
        ]
        self._waiting = [entry for entry, now in zip(queue, urgent, strict=True) if not now]
        return [candidate for (_, candidate), now in zip(queue, urgent, strict=True) if now]

    def _begin(self, state: np.ndarray, faces: dict[Track, Face]) -> bool:
        """Give the face to the lost track that was nearest, or to a new one."""
        frame = self._model.fitter.frame_of(state)
        absent = (track for track in self._tracks if track not in faces)
        lost = min(absent, key=lambda track: track.distance_to(frame), default=None)
        if lost is not None and lost.distance_to(frame) < _SAME_PERSON:
            lost.unconfirmed = 0
            return self._accept(lost, state, faces)
        track = Track(0, frame, self._time, Smoother(self._filter))
        if not self._accept(track, state, faces):
            return False
        track.id = faces[track].id = next(self._ids)
        self._tracks.append(track)
        return True
