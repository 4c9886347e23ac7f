"""Following faces from frame to frame: which to fit, and whose each fit is. The engine does the fitting."""

import itertools
import math

import numpy as np

from edgeruntime.detection.grouping import Boxes, Candidate
from edgeruntime.detection.sweep import Sweep
from edgeruntime.inference.checks import check_search, checked_gray
from edgeruntime.inference.face import Face
from edgeruntime.inference.fit import Fit
from edgeruntime.inference.model import DEFAULT_MIN_CONFIDENCE, DEFAULT_MIN_SIZE, Model, engine_of
from edgeruntime.inference.pose import DEFAULT_FIELD_OF_VIEW, View
from edgeruntime.model.geometry import Box, overlap, same_face
from edgeruntime.model.outputs import other_side
from edgeruntime.model.scales import PIXEL
from edgeruntime.tracking import policy
from edgeruntime.tracking.clock import Clock
from edgeruntime.tracking.cuts import Cuts
from edgeruntime.tracking.events import Doings, Event, event
from edgeruntime.tracking.looks import look_at
from edgeruntime.tracking.track import Track


class Tracker:
    """Fits each face from where its last shape lay; the detector only looks for new ones. One for each stream.

    `field_of_view` is in degrees across the frame's longer side, and scales `pose["z"]`. For a `recording`, where
    no frame is in a hurry, the whole picture is searched after each cut. `check_times` refuses times that look like
    milliseconds. Eyes that stay shut for `closed_after` seconds give an `eyes_closed` event.
    """

    def __init__(
        self,
        model: Model,
        min_size: float = DEFAULT_MIN_SIZE,
        max_faces: int | None = None,
        min_confidence: float = DEFAULT_MIN_CONFIDENCE,
        field_of_view: float = DEFAULT_FIELD_OF_VIEW,
        smooth: bool = True,
        *,
        closed_after: float = policy.CLOSED_SECONDS,
        recording: bool = False,
        check_times: bool = True,
        mirrored: bool = False,
    ) -> None:
        check_search(min_size, max_faces, min_confidence, field_of_view)
        if not 0 < closed_after < math.inf:
            raise ValueError(f"closed_after must be a number of seconds above 0, not {closed_after}")
        self._engine, self._smooth = engine_of(model), smooth
        self._min_size, self._max_faces, self._min_confidence = min_size, max_faces or math.inf, min_confidence
        self._smallest = policy.SMALLEST_SHARE * min_size * self._engine.face_share * PIXEL
        self._view, self._frame_shape = View(0, 0, field_of_view), (0, 0)
        self._right = self._bottom = 0  # the frame's edges, Q16
        self._clock, self._cuts = Clock(check_times), Cuts() if recording else None
        self._closed_after = closed_after
        self._mirrored = mirrored
        self.events: list[Event] = []  # what happened in the last update
        self._tracks: list[Track] = []
        self._has_lost = False  # whether any of them was missing from the last frame
        self._ids = itertools.count(1)
        self._sweep: Sweep | None = None
        self._waiting: list[tuple[float, Candidate]] = []  # from the search, with when they were found
        self._near_misses: dict[Candidate, int] = {}  # of the last frame, with the further tries that each has
        self._faces: dict[Track, Face] = {}  # of this frame
        self._filed: Boxes | None = None  # their boxes, once anything has asked

    def update(self, gray: np.ndarray, time: float) -> list[Face]:
        """The faces in a uint8 frame, grey or colour, taken at `time` seconds, oldest track first."""
        gray, self.events = checked_gray(gray), []
        if self._clock.advance(time) or gray.shape != self._frame_shape:
            self._begin_stream(*gray.shape)
        self._faces, self._filed = {}, None
        present, lost = self._present_and_lost() if self._has_lost else (self._tracks.copy(), None)

        changed = self._cuts.changed_share(gray) if self._cuts else 0.0
        if self._sweep is None or changed > policy.NEW_SCENE_SHARE:
            self._begin_scene(gray, present)
        else:
            self._follow(gray, present)
            if lost:
                self._regain(gray, lost)
            # A timestamp that stands still gives nothing to pace a sweep by.
            if (changed and _was_cut(changed, present)) or not self._clock.step:
                self._search_everywhere(gray)
            elif len(self._faces) < self._max_faces:
                self._search_on(gray, self._sweep)
        count = len(self._faces)
        self._has_lost = count < len(self._tracks)
        return [*self._faces.values()] if count < 2 else self._oldest_first()

    def wait(self, time: float) -> None:
        """Say that no frame has come by `time`: `events` becomes a `left` for each face whose id has run out."""
        self.events = []
        if self._clock.is_overdue(time):
            self.finish()
        else:
            self._forget([track for track in self._tracks if track.misses and not track.is_remembered(time)])

    def finish(self) -> None:
        """Say that the stream has ended: `events` becomes a `left` for each face. A later frame begins anew."""
        self.events, self._sweep = [], None
        self._forget(self._tracks)

    def _begin_stream(self, height: int, width: int) -> None:
        self._frame_shape, self._right, self._bottom = (height, width), width * PIXEL, height * PIXEL
        self._view, self._sweep = self._view._replace(height=height, width=width), None
        self._forget(self._tracks)

    def _present_and_lost(self) -> tuple[list[Track], list[Track]]:
        """The tracks that the last frame showed, and the others that are still remembered."""
        self._forget([track for track in self._tracks if track.misses and not track.is_remembered(self._clock.time)])
        return [track for track in self._tracks if not track.misses], [track for track in self._tracks if track.misses]

    def _oldest_first(self) -> list[Face]:
        return [self._faces[track] for track in self._tracks if track in self._faces]

    def _forget(self, tracks: list[Track]) -> None:
        self.events += [event("left", track.id, track.seen_at, track.seen_at - track.arrived_at) for track in tracks]
        self._tracks = [track for track in self._tracks if track not in tracks]

    def _is_full(self) -> bool:
        return len(self._faces) >= self._max_faces

    @property
    def _boxes(self) -> Boxes:
        if self._filed is None:
            self._filed = Boxes(track.fit.box for track in self._faces)
        return self._filed

    def _begin_scene(self, gray: np.ndarray, present: list[Track]) -> None:
        """The search comes first, as a fit from an old place would be a poor one. A face that it misses may go on."""
        for track in present:
            track.misses = 1
        self._search_everywhere(gray)
        unfound = [track for track in present if track.misses]
        for track in unfound:
            track.misses = 0
        self._follow(gray, unfound)

    def _follow(self, gray: np.ndarray, tracks: list[Track]) -> None:
        if len(tracks) == 1:  # the usual case, and the lists that several need take a tenth of its time
            track, clock = tracks[0], self._clock
            shift = track.momentum and track.shift(clock.time)
            claims = [(track, self._engine.follower.follow(gray, track.fit, shift, clock.step, self._min_confidence))]
        else:
            claims = self._follow_all(gray, tracks)
        for track, fit in claims:
            if fit is not None:
                track.unconfirmed = 0 if fit.confirmed else track.unconfirmed + 1
            if fit is None or track.unconfirmed >= policy.LOST_WITHOUT_DETECTOR or not self._accept(gray, track, fit):
                track.misses += 1

    def _follow_all(self, gray: np.ndarray, tracks: list[Track]) -> list[tuple[Track, Fit | None]]:
        """When two tracks end on one face, it belongs to the one that expected it there, which comes first."""
        leads = [(track.fit, track.shift(self._clock.time)) for track in tracks]
        fits = self._engine.follower.follow_all(gray, leads, self._clock.step, self._min_confidence)
        claims = [(track, fit) for track, fit in zip(tracks, fits, strict=True) if fit]
        gone = [(track, None) for track, fit in zip(tracks, fits, strict=True) if not fit]
        return [*gone, *(claims if len(claims) < 2 else self._in_order_of_right(gray, claims))]

    def _in_order_of_right(self, gray: np.ndarray, claims: list[tuple[Track, Fit]]) -> list[tuple[Track, Fit]]:
        """Those that stand alone first, and then the least surprising."""
        time, boxes = self._clock.time, Boxes(fit.box for _, fit in claims)
        alone, contested = [], []
        for track, fit in claims:
            if any(other is not fit.box and overlap(fit.box, other) for other in boxes.near(fit.box)):
                contested.append((track, fit))
                continue
            alone.append((track, fit))
            if time - track.looked_at >= policy.LOOK_SECONDS:
                track.look, track.looked_at = look_at(gray, fit.place), time
        return alone + sorted(contested, key=lambda claim: claim[0].surprise(gray, claim[1], time))

    def _regain(self, gray: np.ndarray, tracks: list[Track]) -> None:
        time = self._clock.time
        for track in sorted(tracks, key=lambda track: -track.seen_at):
            is_recent = time - max(track.seen_at, track.hidden_at) <= policy.RETRY_SECONDS
            if is_recent and not self._is_full() and track not in self._faces:
                fit = self._engine.follower.regain(gray, track.fit, track.misses, self._min_confidence)
                if fit and not self._boxes.hold_face(fit.box):  # part of a face in front can pass for a small one
                    self._accept(gray, self._owner(fit) or track, fit)
            if track not in self._faces:
                track.misses += 1
                if time - track.seen_at < policy.HIDDEN_SECONDS and self._is_behind_a_face(track):
                    track.hidden_at = time

    def _is_behind_a_face(self, track: Track) -> bool:
        own = track.fit.place
        places = (other.fit.place for other in self._faces)
        return any(math.hypot(at.x - own.x, at.y - own.y) < policy.BEHIND * at.size * PIXEL for at in places)

    def _owner(self, fit: Fit) -> Track | None:
        """The lost track that a face belongs to, if any."""
        time = self._clock.time
        absent = ((track, track.distance_to(fit.place, time)) for track in self._tracks if track not in self._faces)
        near = {
            track: apart + policy.AGE_WEIGHT * (time - track.seen_at)
            for track, apart in absent
            if apart < policy.SAME_PERSON
        }
        return min(near, key=near.__getitem__, default=None)

    def _accept(self, gray: np.ndarray, track: Track, fit: Fit) -> bool:
        """Report the fit as this track's face, unless it has left the frame, shrunk away or slid onto another."""
        (x, y, cos, sin), time = fit.place, self._clock.time
        size = math.hypot(cos, sin)
        if x < 0 or y < 0 or x >= self._right or y >= self._bottom or size < self._smallest:
            return False
        if self._faces and (self._is_full() or self._is_taken(fit.box)):
            return False
        is_unbroken, gap = track.id and not track.misses, time - track.seen_at
        if fit.record is None:
            fit = self._engine.follower.settle(gray, fit, track.fit if is_unbroken else None, gap)
        track.move_to(fit, x + y * 1j, size, time)
        doings = track.doings or self._welcome(track)
        doings.update(time, gap if is_unbroken else math.inf, fit.eyes, self.events)
        if time >= doings.mouth_due:
            doings.watch_mouth(time, self._engine.mouth_open(fit), self.events)
        face = self._faces[track] = self._engine.face(gray, fit, self._view, track.id, self._smooth)
        face.eyes_open, face.closed_share = doings.eyes_open, doings.closed_share
        if self._mirrored and (seen := face.expressions):
            face.expressions = {other_side(name): share for name, share in seen.items()}
        if self._filed is not None:
            self._filed.add(fit.box)
        return True

    def _is_taken(self, box: Box) -> bool:
        """By a face with more right. One that hides a smaller face can drag its track along, on its own cheek."""
        for other in self._boxes.near(box):
            shared = overlap(box, other)
            if shared > policy.MOST_OVERLAP or (
                shared and box[3] - box[1] < other[3] - other[1] and same_face(box, other)
            ):
                return True
        return False

    def _welcome(self, track: Track) -> Doings:
        track.id = next(self._ids)
        track.doings = Doings(track.id, self._closed_after)
        self._tracks.append(track)
        self.events.append(event("arrived", track.id, self._clock.time))
        return track.doings

    def _search_everywhere(self, gray: np.ndarray) -> None:
        self._sweep, self._waiting = Sweep(gray.shape[0], gray.shape[1], self._min_size), []
        self._near_misses = {}
        if not self._is_full():
            found = self._engine.search(gray, self._min_size)
            if self._max_faces < len(found):
                found.sort(key=lambda each: each.box[0] - each.box[2])  # the nearest people, as `detect` has it
            # After a cut in a recording there may be no other frame of this scene, so it is judged as a photograph is.
            step = self._clock.step
            repeated = not (self._cuts and 0 < step < math.inf)
            self._verify(gray, dict.fromkeys(found, 0), repeated, thorough=step > 0)
            if self._faces and step > 0 and not self._is_full():
                self._engine.note_searched(gray, self._sweep, [track.fit.box for track in self._faces])

    def _search_on(self, gray: np.ndarray, sweep: Sweep) -> None:
        known = [track.fit.box for track in self._faces]
        seconds = policy.SWEEP_SECONDS_IN_COMPANY if known else policy.SWEEP_SECONDS
        found = self._engine.search_on(gray, sweep, self._clock.step / seconds, known)
        if found or self._waiting or self._near_misses:
            due = dict.fromkeys(self._due(found, bool(known)), policy.MORE_TRIES if known else 0)
            self._verify(gray, self._near_misses | due, repeated=True, thorough=False)

    def _due(self, found: list[Candidate], in_company: bool) -> list[Candidate]:
        """The candidates to fit now: the best, and those that cannot wait. Clutter would otherwise stall a frame.

        In company not every frame has a slice to search, so even the best waits for the next one.
        """
        time = self._clock.time
        queue = sorted([*self._waiting, *((time, each) for each in found)], key=lambda entry: -entry[1].score)
        may_wait = in_company and self._clock.step < policy.PATIENCE_SECONDS / 2
        urgent = [
            (place == 0 and not (may_wait and since == time))
            or self._engine.is_strong(candidate)
            or time - since > policy.PATIENCE_SECONDS
            for place, (since, candidate) in enumerate(queue)
        ]
        self._waiting = [entry for entry, now in zip(queue, urgent, strict=True) if not now]
        return [candidate for (_, candidate), now in zip(queue, urgent, strict=True) if now]

    def _verify(self, gray: np.ndarray, candidates: dict[Candidate, int], repeated: bool, thorough: bool) -> None:
        """Give each that is a face to the lost track that it belongs to, or to a new one.

        Each comes with the number of further tries that a near miss would get.
        """
        self._near_misses = {}
        for candidate, tries in candidates.items():
            if self._is_full():
                break
            least = self._min_confidence * (policy.NEAR_MISS if tries else 1)
            fit = self._engine.verify(gray, candidate, self._boxes, self._min_size, least, repeated, thorough)
            if fit and fit.confidence is not None and fit.confidence < self._min_confidence:
                self._near_misses[candidate] = tries - 1
            elif fit:
                track = self._owner(fit) or Track(0, fit, self._clock.time, self._clock.time)
                track.unconfirmed = 0
                self._accept(gray, track, fit)


def _was_cut(changed: float, present: list[Track]) -> bool:
    """By the share of the picture that has changed, and by whether a face has gone with it."""
    return changed > (policy.CUT_SHARE_AFTER_A_LOSS if any(track.misses for track in present) else policy.CUT_SHARE)
