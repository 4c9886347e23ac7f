"""An engine that reads no pixels: it sees the faces that a test puts before it."""

import math
from types import SimpleNamespace

import numpy as np

from edgeruntime.detection.grouping import Boxes, Candidate
from edgeruntime.fitting.fit import Fit
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.scales import PIXEL
from edgeruntime.model.state import Layout
from edgeruntime.tracking.clock import Clock
from edgeruntime.tracking.tracks import Tracks

FRAME = np.zeros((480, 1280, 1), np.uint8)
WIDTH = 100


def fit_at(centre, width=WIDTH, evidence=None):
    place = Similarity(round(centre.real * PIXEL), round(centre.imag * PIXEL), width * PIXEL, 0)
    box = centre.real - width / 2, centre.imag - width / 2, centre.real + width / 2, centre.imag + width / 2
    return Fit(np.array(place[:2]), place, box, 0.9, evidence)


class ScriptedEngine:
    """A fit lands on the nearest of `faces` within `reach` pixels. The search sees them only while `searching`.

    It is its own follower and finder.
    """

    face_share, has_confidence, data = 1.0, True, SimpleNamespace(layout=Layout(1))

    def __init__(self, reach):
        self.follower = self.finder = self
        self.faces, self.reach, self.searching, self.full_searches = [], reach, True, 0
        self.evidence, self.checks = 9.0, 0  # what a check says, and how many there were
        self.confidence, self.verifications = 0.9, 0  # in a candidate, and how many were fitted
        self.widths = {}  # of unusual faces, by their x

    def _nearest(self, start, evidence):
        best = min(self.faces, key=lambda centre: abs(centre - start / PIXEL), default=math.inf)
        is_near = abs(best - start / PIXEL) <= self.reach
        return fit_at(best, self.widths.get(best.real, WIDTH), evidence) if is_near else None

    def follow(self, image, last, shift, rates, min_confidence, check):
        self.checks += check
        return self._nearest(complex(*last.place[:2]) + shift, self.evidence if check else None)

    def regain(self, image, last, min_confidence):
        return self._nearest(complex(*last.place[:2]), self.evidence) if self.evidence > 0 else None

    def tracked(self, image, fit, last=None, rates=None):
        return fit

    def search(self, image, min_size, zones):
        self.full_searches += 1
        return [Candidate(fit_at(centre).box, 1) for centre in self.faces if self.searching]

    def verify(self, image, candidate, known, min_size, min_confidence, share):
        if known.hold_face(candidate.box) or self.evidence <= 0 or self.confidence < min_confidence:
            return None
        (x0, y0, x1, y1), self.verifications = candidate.box, self.verifications + 1
        if fit := self._nearest(complex(x0 + x1, y0 + y1) / 2 * PIXEL, self.evidence):
            fit.confidence = self.confidence
        return fit


class ScriptedSweep:
    """Every frame's slice shows all the faces but the known ones."""

    def __init__(self, *_):
        pass

    def note_searched(self, *_):
        pass

    def advance(self, engine, image, rounds, known):
        boxes = [fit_at(centre).box for centre in engine.faces if engine.searching]
        return [Candidate(box, 1) for box in boxes if not Boxes(known).hold_face(box)]


class Stage:
    """Tracks on a scripted engine. The `Sweep` of their module must be a `ScriptedSweep`."""

    def __init__(self, reach=30, recording=False, check_times=True, max_faces=math.inf):
        self.engine, self.time = ScriptedEngine(reach), 0.0
        self.tracks = Tracks(self.engine, Clock(check_times), 48, max_faces, 0.1, recording, 1)

    def show(self, *xs, step=1 / 30, frame=FRAME):
        """The next frame, with a face at each x. Returns each id's x."""
        self.engine.faces, self.time = [complex(x, 240) for x in xs], self.time + step
        return {track.id: track.fit.place.x // PIXEL for track in self.tracks.update(frame, self.time)}
