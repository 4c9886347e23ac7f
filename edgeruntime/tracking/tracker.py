"""Following faces from frame to frame."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from edgeruntime.inference.checks import check_gray, check_search
from edgeruntime.inference.face import Box, Face, overlap
from edgeruntime.inference.geometry import Frame
from edgeruntime.inference.model import DEFAULT_MIN_CONFIDENCE, DEFAULT_MIN_SIZE, Model
from edgeruntime.inference.starts import LEAPS, vary
from edgeruntime.model.scales import PIXEL
from edgeruntime.tracking.measures import DEFAULT_FIELD_OF_VIEW, FrameGauge
from edgeruntime.tracking.search import Sweep
from edgeruntime.tracking.smoothing import ShapeFilter, Smoother

MEMORY_SECONDS = 2.0  # a face that comes back to its place within this time keeps its id
RETRY_SECONDS = 1.0  # and for this long it is looked for there in every frame
_FOLLOW_SUSPICION, _RETURN_SUSPICION = (
    2.2,
    4.5,
)  # like a search's: it takes less to go on with a track than to begin one
_SMALLEST_SHARE = 0.5  # of `min_size`: a tracked face may shrink this far
_LOST_WITHOUT_DETECTOR = 2  # frames; for a model without a confidence


@dataclass(eq=False, slots=True)
class _Track:
    id: int
    frame: Frame  # of the last fit that was believed
    box: Box
    seen_at: float
    smoother: Smoother
    velocity: tuple[float, float] = (0.0, 0.0)  # Q16 pixels a second
    misses: int = 0  # frames since then
    unconfirmed: int = 0  # frames since the detector last saw it, for a model without a confidence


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
        self._tracks: list[_Track] = []
        self._ids = itertools.count(1)
        self._time = -math.inf
        self._sweep: Sweep | None = None
        self._windows: list[Box] = []  # from the search, waiting for a fit

    def update(self, gray: np.ndarray, time: float) -> list[Face]:
        """The faces in an (H, W) uint8 frame taken at `time` seconds, oldest track first."""
        check_gray(gray)
        if not math.isfinite(time):
            raise ValueError(f"time must be a finite number of seconds, not {time}")
        time = float(time)
        if gray.shape != self._gauge[1:3] or time < self._time:  # another stream
            self._gauge = self._gauge._replace(height=gray.shape[0], width=gray.shape[1])
            self._tracks, self._sweep = [], None
        stopped, self._time = time == self._time, time

        faces: dict[_Track, Face] = {}
        self._tracks = [track for track in self._tracks if not track.misses or time - track.seen_at < MEMORY_SECONDS]
        for track in sorted(self._tracks, key=lambda track: track.misses > 0):
            if len(faces) >= self._max_faces or not self._follow(gray, track, faces):
                track.misses += 1
        if len(faces) < self._max_faces:
            self._search(gray, faces, stopped)
        return [faces[track].only(self._model.data.reported) for track in self._tracks if track in faces]

    def _follow(self, gray: np.ndarray, track: _Track, faces: dict[_Track, Face]) -> bool:
        model, gap = self._model, self._time - track.seen_at
        frame = track.frame
        if track.misses:
            if gap > RETRY_SECONDS or model.data.calibration is None:
                return False
            state = model.fitter.fit(gray, vary(frame, LEAPS[track.misses // 2 % 6]) if track.misses % 2 else frame, 1)
            return model.readout.believes(state, self._min_confidence, _RETURN_SUSPICION) and self._accept(
                track, state, faces
            )

        ahead = min(gap, 0.1)
        frame = Frame(
            frame.x + int(track.velocity[0] * ahead), frame.y + int(track.velocity[1] * ahead), frame.cos, frame.sin
        )
        state = model.fitter.fit(gray, frame, 1)
        if model.data.calibration is None:
            return self._detector_agrees(gray, track, state) and self._accept(track, state, faces)
        if not model.readout.believes(state, self._min_confidence, _FOLLOW_SUSPICION):
            state = model.fitter.improve(gray, track.frame, state, 4)
            if not model.readout.believes(state, self._min_confidence, _FOLLOW_SUSPICION):
                return False
        return self._accept(track, state, faces)

    def _detector_agrees(self, gray: np.ndarray, track: _Track, state: np.ndarray) -> bool:
        """Without a confidence, only the detector can tell that a face has gone."""
        seen = self._model.sees_face_in(gray, self._model.fitter.frame_of(state))
        track.unconfirmed = 0 if seen else track.unconfirmed + 1
        return track.unconfirmed < _LOST_WITHOUT_DETECTOR

    def _accept(self, track: _Track, state: np.ndarray, faces: dict[_Track, Face]) -> bool:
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
        if track.misses or gap <= 0:
            track.velocity = (0.0, 0.0)
            track.smoother = Smoother(self._filter)
        else:
            moved = frame.x - track.frame.x, frame.y - track.frame.y
            # The cascade copes with small steps by itself, and guessing them would only feed its noise back.
            fast = math.hypot(*moved) > 0.04 * size * PIXEL
            track.velocity = (0.6 * moved[0] / gap, 0.6 * moved[1] / gap) if fast else (0.0, 0.0)
        track.frame, track.box, track.seen_at, track.misses = frame, box, self._time, 0
        points = track.smoother.update(face.points, face.sigma, size, gap) if self._smooth else face.points
        faces[track] = Face(points, face.confidence, face.sigma, face.occlusion, self._gauge, track.id)
        return True

    def _search(self, gray: np.ndarray, faces: dict[_Track, Face], stopped: bool) -> None:
        """The first frame is searched in full, and so is one whose timestamp gives nothing to pace by."""
        model, known = self._model, [track.box for track in faces]
        in_full = self._sweep is None or stopped
        if self._sweep is None or stopped:
            self._sweep = Sweep(model, gray.shape[0], gray.shape[1], self._min_size, self._time)
            self._windows = [candidate.box for candidate in model.candidates(gray, self._min_size)]
        else:
            self._windows = [*self._sweep.advance(gray, self._time, known), *self._windows]
        if in_full and self._max_faces < len(self._windows):
            self._windows.sort(key=lambda box: box[0] - box[2])  # the nearest people, as `detect` has it

        windows, self._windows = self._windows, []
        for window in windows:
            if len(faces) >= self._max_faces:
                break
            state = model.verify(gray, window, known, self._min_size, self._min_confidence)
            if state is not None and self._begin(state, faces):
                known = [track.box for track in faces]

    def _begin(self, state: np.ndarray, faces: dict[_Track, Face]) -> bool:
        """Give the face to the lost track that was nearest, or to a new one."""
        frame = self._model.fitter.frame_of(state)

        def distance(track: _Track) -> float:
            """In face widths, a change of size included."""
            sizes = math.hypot(frame.cos, frame.sin) + 1, math.hypot(track.frame.cos, track.frame.sin) + 1
            return math.hypot(frame.x - track.frame.x, frame.y - track.frame.y) / max(sizes) + 2 * abs(
                math.log(sizes[0] / sizes[1])
            )

        lost = min((track for track in self._tracks if track not in faces), key=distance, default=None)
        if lost is not None and distance(lost) < 1.5:
            lost.unconfirmed = 0
            return self._accept(lost, state, faces)
        track = _Track(0, frame, (0, 0, 0, 0), self._time, Smoother(self._filter))
        if not self._accept(track, state, faces):
            return False
        track.id = faces[track].id = next(self._ids)
        self._tracks.append(track)
        return True
