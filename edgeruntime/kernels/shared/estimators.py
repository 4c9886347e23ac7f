"""An *estimator* is a cascade that leaves a finished fit as it is, and estimates something from it, such as a smile.

The pixels for a face's estimators are sampled with its fit, and the trees wait until a field is read. So a face holds
some hundreds of grey levels and no picture, and the caller is free to use the frame's memory again.
"""

from typing import NamedTuple

import numpy as np

from edgeruntime.model.arrays import Cascade, ModelData, Probes, join_probes
from edgeruntime.model.outputs import EYE_CLOSED, EYE_COVERED, EYES, FOLLOW, OCCLUSION, VERIFIER, mirror_of_outputs

ABSENT = -1  # in the place of an index


class Estimator(NamedTuple):
    cascade: Cascade
    pixels: slice  # of the sampled ones
    mirror: np.ndarray  # (2, values): where each value lies among the mirrored picture's, and its sign
    first_output: int  # among `Estimators.outputs`


class Estimators:
    """A model's estimators, in the order of their indices."""

    def __init__(self, model: ModelData) -> None:

        self.names = sorted(model.cascades.keys() - {FOLLOW, VERIFIER}) + [VERIFIER] * (VERIFIER in model.cascades)
        self.all: list[Estimator] = []
        self.outputs = [output for name in self.names for output in model.outputs if output.cascade == name]
        self.face_pixels = 0  # how many a face keeps: all but the verifier's
        sampled: dict[bytes, tuple[slice, Probes]] = {}  # estimators with the same probes share their pixels
        for name in self.names:
            probes, taken = _probes(model, name), sum(len(own) for _, own in sampled.values())
            key = np.column_stack([probes.anchors, probes.blends, probes.offsets]).astype(np.int32).tobytes()
            pixels, _ = sampled.setdefault(key, (slice(taken, taken + len(probes)), probes))
            earlier = sum(self.index(output.cascade) < len(self.all) for output in self.outputs)
            self.all.append(Estimator(model.cascades[name], pixels, _mirror(model, name), earlier))
            if name != VERIFIER:
                self.face_pixels = max(self.face_pixels, pixels.stop)
        self.probes = join_probes([own for _, own in sampled.values()]) if sampled else None

    def index(self, name: str) -> int:
        return self.names.index(name) if name in self.names else ABSENT

    def lid_table(self) -> np.ndarray:
        """(3, 4) int64, for a summary's LIDS: each one's place among the eyes' values, its offset and its scale."""
        table, names = np.zeros((3, 4), np.int64), (*EYE_CLOSED, *EYE_COVERED)
        for place, output in enumerate(output for output in self.outputs if output.cascade == EYES):
            if output.name in names:
                table[:, names.index(output.name)] = place, output.offset, output.scale
        return table


def _probes(model: ModelData, name: str) -> Probes:
    """Reading the mirrored picture is the same as reading this one at mirrored probes."""
    cascade = model.cascades[name]
    own = cascade.stages[0].probes
    if not cascade.both_ways:
        return own
    anchors = np.array(model.scheme.mirror).take(own.anchors)
    return join_probes([own, Probes(anchors, own.blends, own.offsets.astype(np.int32) * (-1, 1), own.levels)])


def _mirror(model: ModelData, name: str) -> np.ndarray:
    if name == OCCLUSION:
        return np.array([model.scheme.mirror or range(model.scheme.points), [1] * model.scheme.points])
    return np.array(mirror_of_outputs([output for output in model.outputs if output.cascade == name]))
