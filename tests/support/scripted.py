"""An engine that reads no pixels: it sees the faces that a test puts before it."""

import math

import numpy as np

from edgeruntime import Model, Tracker
from edgeruntime.detection.grouping import Candidate
from edgeruntime.inference.face import Face
from edgeruntime.inference.fit import Fit
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.scales import PIXEL

FRAME = np.zeros((480, 1280), np.uint8)
WIDTH = 100


def fit_at(centre, width=WIDTH):
    place = Similarity(round(centre.real * PIXEL), round(centre.imag * PIXEL), width * PIXEL, 0)
    box = centre.real - width / 2, centre.imag - width / 2, centre.real + width / 2, centre.imag + width / 2
    return Fit(np.zeros(1), None, place, box, 0.9)


class ScriptedEngine:
    """A fit lands on the nearest of `faces` within `reach` pixels. The search sees them only while `searching`."""

    face_share = 1.0

    def __init__(self, reach):
        self.faces, self.reach, self.searching, self.full_searches = [], reach, True, 0
        self.belief = 0.9  # in a candidate
        self.eyes, self.mouth = (1.0, 1.0), 0.0
        self.widths, self.finds_strong = {}, True  # the widths of unusual faces, by their x

    def _nearest(self, place):
        start = complex(place.x, place.y) / PIXEL
        best = min(self.faces, key=lambda centre: abs(centre - start), default=math.inf)
        return fit_at(best, self.widths.get(best.real, WIDTH)) if abs(best - start) <= self.reach else None

    @property
    def follower(self):
        return self

    def follow(self, gray, last, shift, seconds, min_confidence):
        return self._nearest(last.place.moved(shift))

    def follow_all(self, gray, leads, seconds, min_confidence):
        return [self.follow(gray, *lead, seconds, min_confidence) for lead in leads]

    def regain(self, gray, last, attempt, min_confidence):
        return self._nearest(last.place)

    def search(self, gray, min_size):
        self.full_searches += 1
        return self.search_on()

    def search_on(self, *_):
        return [Candidate(fit_at(centre).box, 1) for centre in self.faces if self.searching]

    def note_searched(self, *_):
        pass

    def is_strong(self, candidate):
        return self.finds_strong

    def verify(self, gray, candidate, known, min_size, min_confidence, *_):
        x0, y0, x1, y1 = candidate.box
        fit = fit_at(complex(x0 + x1, y0 + y1) / 2)
        fit.confidence = self.belief
        return None if known.hold_face(candidate.box) or self.belief < min_confidence else fit

    def settle(self, gray, fit, last, seconds):
        fit.eyes = self.eyes
        return fit

    def mouth_open(self, fit):
        return self.mouth

    def face(self, gray, fit, view, id, *_):
        return Face(np.reshape(fit.box, (2, 2)), id=id)


class Stage:
    """A tracker on a scripted engine."""

    def __init__(self, reach=30, **options):
        model = Model.__new__(Model)
        model._engine = self.engine = ScriptedEngine(reach)
        self.tracker, self.time = Tracker(model, **options), 0.0

    def show(self, *xs, step=1 / 30, frame=FRAME):
        """The next frame, with a face at each x. Returns each id's x."""
        self.engine.faces, self.time = [complex(x, 240) for x in xs], self.time + step
        self.faces = self.tracker.update(frame, self.time)
        return {face.id: round(face.points[:, 0].mean()) for face in self.faces}
