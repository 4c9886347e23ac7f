"""One stream's tracks: which faces to fit, and whose each fit is. The engine does the fitting."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from edgeruntime.detection.grouping import Boxes, Candidate
from edgeruntime.detection.sweep import Sweep
from edgeruntime.fitting.engine import Engine
from edgeruntime.fitting.fit import Fit
from edgeruntime.fitting.vetting import is_part_of_another
from edgeruntime.kernels.shared.temporal_filter import rates_for
from edgeruntime.model.geometry import Box, overlap, same_face
from edgeruntime.model.scales import PIXEL
from edgeruntime.tracking import policy
from edgeruntime.tracking.clock import Clock
from edgeruntime.tracking.cuts import Cuts
from edgeruntime.tracking.life import Life, Rivals
from edgeruntime.tracking.track import Track
from edgeruntime.tracking.zones import hold_centre, in_pixels

Array = np.ndarray


class Tracks:
    def __init__(
        self, engine: Engine, clock: Clock, min_size: float, max_faces: float, min_confidence: float,
        recording: bool, steadiness: float, ignored: tuple[Box, ...] = (),
    ) -> None:  # fmt: skip
        self._engine, self._clock, self._cuts = engine, clock, Cuts() if recording else None
        self._min_size, self._max_faces, self._min_confidence = min_size, max_faces, min_confidence
        self._steadiness, self._rivals = steadiness, Rivals(engine, min_size, min_confidence)
        self._smallest = max(policy.SMALLEST_SHARE * min_size, policy.SMALLEST_PIXELS) * engine.face_share * PIXEL
        # Whoever asks for doubtful faces keeps them. Otherwise such a face would be lost and regained by turns.
        asked = math.log(min_confidence) if min_confidence else -math.inf
        self._least_evidence = min(policy.LOST_EVIDENCE, asked)
        # Without a confidence, a tentative track could not be told from a plain face.
        self._least_to_begin = min_confidence * (policy.TENTATIVE_SHARE if engine.has_confidence else 1)
        self._ignored = self._zones = ignored  # in shares of the frame, and in pixels
        self.frame = (0, 0)  # height and width
        self._bottom = self._right = 0  # the same, Q16
        self.ended: list[int] = []  # the ids that the last call gave up
        self.is_new_scene = False  # whether the last frame followed a cut
        self._ids = itertools.count(1)
        self._tracks: list[Track] = []  # oldest first
        self._tentative: list[Track] = []
        self._shown: list[Track] = []  # by this frame
        self._filed: Boxes | None = None  # their boxes, once anything has asked
        self._sweep: Sweep | None = None
        self._waiting: list[Candidate] = []  # from the last frames' slices

    def update(self, image: Array, time: float) -> list[Track]:
        """The tracks that a frame shows, oldest first."""
        self.ended = []
        if self._clock.advance(time) or image.shape[:2] != self.frame:
            self.frame, self._bottom, self._right = image.shape[:2], len(image) * PIXEL, image.shape[1] * PIXEL
            self._zones = self._rivals.zones = in_pixels(self._ignored, *self.frame)
            self._end_all()
        present, lost = self._shown, None
        if len(present) < len(self._tracks):
            self._end_those_run_out(time)
            present = [track for track in self._tracks if not track.misses]
            lost = [track for track in self._tracks if track.misses]
        self._shown, self._filed = [], None

        self.is_new_scene = self._cuts is not None and self._cuts.look(image)
        if self._sweep is None or self.is_new_scene:
            self._begin_scene(image, present)
        else:
            self._follow(image, present)
            if lost:
                self._regain(image, lost)
            # A timestamp that stands still gives nothing to pace a sweep by.
            if not self._clock.step or (self._cuts and self._cuts.was_cut(any(track.misses for track in present))):
                self._search_everywhere(image)
            elif len(self._shown) < self._max_faces:
                self._search_on(image, self._sweep)
            else:
                self._replace_a_picture(image)
        if len(self._shown) > 1:
            self._shown.sort(key=lambda track: track.id)
        return self._shown

    def wait(self, time: float) -> None:
        """Give up the ids that have run out by `time`, though no frame has come."""
        self.ended = []
        if self._clock.is_overdue(time):
            self._end_all()
        self._end_those_run_out(time)

    def note_life(self, id: int) -> None:
        """Say that a face has blinked, or the like."""
        for track in self._shown:
            if track.id == id:
                track.life.note_sign(self._clock.time)

    def _end_all(self) -> None:
        self.ended += [track.id for track in self._tracks]
        self._tracks, self._shown, self._sweep = [], [], None

    def _end_those_run_out(self, time: float) -> None:
        self.ended += [track.id for track in self._tracks if track.has_run_out(time)]
        self._tracks = [track for track in self._tracks if track.id not in self.ended]

    def _is_full(self) -> bool:
        return len(self._shown) >= self._max_faces

    @property
    def _boxes(self) -> Boxes:
        if self._filed is None:
            self._filed = Boxes(track.fit.box for track in self._shown)
        return self._filed

    def _begin_scene(self, image: Array, present: list[Track]) -> None:
        """The search comes first, as a fit from an old place would be a poor one. A face that it misses may go on."""
        for track in present:
            track.misses = 1
        self._search_everywhere(image)
        unfound = [track for track in present if track.misses]
        for track in unfound:
            track.misses = 0
        self._follow(image, unfound)

    def _follow(self, image: Array, tracks: list[Track]) -> None:
        if len(tracks) == 1:  # the usual case, in which the lists below would take a tenth of the time
            if not ((fit := self._next_fit(image, tracks[0])) and self._accept(image, tracks[0], fit)):
                tracks[0].misses += 1
            return
        claims = [(track, self._next_fit(image, track)) for track in tracks]
        # When two tracks end on one face, it belongs to the one that expected it there.
        claims.sort(key=lambda claim: claim[0].surprise(claim[1], self._clock.time) if claim[1] else 0)
        for track, fit in claims:
            if not (fit and self._accept(image, track, fit)):
                track.misses += 1

    def _next_fit(self, image: Array, track: Track) -> Fit | None:
        clock, check = self._clock, track.evidence <= policy.CHECK_EVIDENCE or not track.id
        shift = track.momentum and track.shift(clock.time)
        rates = rates_for(clock.step, self._steadiness)
        fit = self._engine.follower.follow(image, track.fit, shift, rates, self._min_confidence, check)
        if fit is None:
            return None
        track.weigh(fit.evidence)
        return (
            fit
            if track.evidence >= (policy.LOST_EVIDENCE if fit.confidence is None else self._least_evidence)
            else None
        )

    def _regain(self, image: Array, tracks: list[Track]) -> None:
        time = self._clock.time
        for track in sorted(tracks, key=lambda track: -track.seen_at):
            is_recent = time - max(track.seen_at, track.hidden_at) <= policy.RETRY_SECONDS
            if is_recent and track.misses and not self._is_full():
                fit = self._engine.follower.regain(image, track.fit, self._min_confidence)
                if fit and not self._boxes.hold_face(fit.box):  # part of a face in front can pass for a small one
                    self._accept(image, self._owner(fit) or track, fit)
            if track.misses:
                track.misses += 1
                if time - track.seen_at < policy.HIDDEN_SECONDS and self._is_behind_a_face(track):
                    track.hidden_at = time

    def _is_behind_a_face(self, track: Track) -> bool:
        own = track.fit.place
        places = (other.fit.place for other in self._shown)
        return any(math.hypot(at.x - own.x, at.y - own.y) < policy.BEHIND * at.size * PIXEL for at in places)

    def _owner(self, fit: Fit) -> Track | None:
        """The lost track that a face belongs to, if any."""
        time = self._clock.time
        lost = ((track, track.distance_to(fit.place, time)) for track in self._tracks if track.misses)
        near = {
            track: apart + policy.AGE_WEIGHT * (time - track.seen_at)
            for track, apart in lost
            if apart < policy.SAME_PERSON
        }
        return min(near, key=near.__getitem__, default=None)

    def _accept(self, image: Array, track: Track | None, fit: Fit) -> bool:
        """Make the fit this track's, or a new one's, unless it has left the frame, shrunk away or slid onto another."""
        (x, y, cos, sin), time = fit.place, self._clock.time
        size = math.hypot(cos, sin)
        if not (0 <= x < self._right and 0 <= y < self._bottom and size >= self._smallest):
            return False
        if self._zones and hold_centre(self._zones, fit.box):
            return False
        if self._shown and (self._is_full() or self._is_taken(fit.box)):
            return False
        if track is None:
            self._tracks.append(track := Track(next(self._ids), fit, time, Life(time, self._rivals.is_picture(fit))))
        if fit.lids is None:
            rates = rates_for(time - track.seen_at, self._steadiness)
            fit = self._engine.follower.tracked(image, fit, track.fit, rates)
        track.move_to(fit, size, time)
        if time >= track.life.due:
            track.life.look(fit, time, self._engine.data.layout.shape)
        self._shown.append(track)
        if self._filed is not None:
            self._filed.add(fit.box)
        return True

    def _is_taken(self, box: Box) -> bool:
        """By a face with a better claim. One that hides a smaller face can drag its track along, on its own cheek."""
        for other in self._boxes.near(box):
            is_smaller = box[3] - box[1] < other[3] - other[1]
            if (shared := overlap(box, other)) > policy.MOST_OVERLAP or (
                shared and is_smaller and same_face(box, other)
            ):
                return True
        return False

    def _search_everywhere(self, image: Array) -> None:
        self._sweep, step = Sweep(*self.frame, self._min_size, self._zones), self._clock.step
        self._waiting, self._tentative = [], []
        self._rivals.stop()
        if self._is_full():
            return
        found = self._engine.finder.search(image, self._min_size, self._zones)
        # After a cut in a recording there may be no other frame of this scene, so it is judged as a photograph is.
        share = 1.0 if self._cuts and 0 < step < math.inf else policy.VIDEO_SHARE
        if self._max_faces < len(found):
            self._admit(image, self._nearest_first(image, found, share))
        else:
            self._admit(image, self._verified(image, found, self._boxes, share))
        if step > 0 and not self._is_full():
            self._sweep.note_searched(self._engine.finder, image, [track.fit.box for track in self._shown])

    def _nearest_first(self, image: Array, candidates: list[Candidate], share: float) -> list[Fit]:
        """As `detect` has it. It goes by their fits, as the spotter can find a small face from a large window."""
        known, fits = Boxes(track.fit.box for track in self._shown), []
        for fit in self._verified(image, candidates, known, share):
            known.add(fit.box)
            fits.append(fit)
        return sorted(fits, key=lambda fit: fit.box[0] - fit.box[2])

    def _search_on(self, image: Array, sweep: Sweep) -> None:
        if self._tentative:
            self._tentative = [track for track in self._tentative if self._stays_tentative(image, track)]
        known, step = [track.fit.box for track in self._shown], self._clock.step
        seconds = policy.SWEEP_SECONDS_IN_COMPANY if known else policy.SWEEP_SECONDS
        found = sweep.advance(self._engine.finder, image, step / seconds, known)
        # Fitting a few in each frame keeps the slowest short. In company the next frame seldom has a slice, so wait.
        queue = self._waiting + found
        ready = len(self._waiting if known else queue)
        count = -(-ready // policy.PATIENCE_FRAMES) if step < policy.PATIENCE_SECONDS else len(queue)
        due, self._waiting = queue[:count], queue[count:]
        if due:
            self._admit(image, self._verified(image, due, self._boxes, policy.VIDEO_SHARE))

    def _replace_a_picture(self, image: Array) -> None:
        """When every place is taken, a face that shows no life gives way to one that does."""
        for track in self._shown:
            if track.life.until < self._clock.time:
                break
        else:
            return self._rivals.stop()
        if fit := self._rivals.newcomer(image, self._clock.step, track.fit, [each.fit for each in self._shown]):
            self._shown.remove(track)
            self._tracks.remove(track)
            self.ended, self._filed = [*self.ended, track.id], None
            self._accept(image, self._owner(fit), fit)

    def _stays_tentative(self, image: Array, track: Track) -> bool:
        fit = self._next_fit(image, track)
        if fit is None or self._boxes.hold_face(fit.box) or is_part_of_another(fit, self._boxes):
            return False
        if track.evidence >= policy.CONFIRMED_EVIDENCE:
            self._accept(image, self._owner(fit), fit)
            return False
        track.fit = self._engine.follower.tracked(image, fit) if fit.lids is None else fit
        track.misses += 1
        return track.misses <= policy.TENTATIVE_FRAMES

    def _verified(self, image: Array, candidates: list[Candidate], known: Boxes, share: float) -> Iterator[Fit]:
        """Each is fitted only when it is asked for, and so against the faces that are `known` by then."""
        limits = self._min_size, self._least_to_begin, share
        return filter(None, (self._engine.verify(image, each, known, *limits) for each in candidates))

    def _admit(self, image: Array, fits: Iterable[Fit]) -> None:
        """Give each face to the lost track that it belongs to, or to a new one."""
        for fit in fits:
            if fit.confidence is None or fit.confidence >= self._min_confidence:
                self._accept(image, self._owner(fit), fit)
            elif not any(same_face(fit.box, track.fit.box) for track in self._tentative):
                time = self._clock.time
                self._tentative.append(Track(0, self._engine.follower.tracked(image, fit), time, Life(time)))
            if self._is_full():
                break
