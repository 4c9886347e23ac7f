"""The pixels that a model's reading cascades need of a finished fit. They are taken all at once."""

from collections.abc import Collection

import numpy as np

from edgeruntime.model.arrays import ModelData, Probes, join_probes
from edgeruntime.model.outputs import FOLLOW, VERIFIER, mirror_of_outputs


class Sampling:
    def __init__(self, model: ModelData, names: Collection[str] | None = None) -> None:
        """By default, of the cascades that a face's fields come from."""
        self.spans: dict[str, slice] = {}
        parts: dict[bytes, tuple[slice, Probes]] = {}  # cascades with the same probes share their pixels
        for name in sorted(model.cascades.keys() - {FOLLOW, VERIFIER} if names is None else names):
            own, taken = _probes(model, name), sum(len(part) for _, part in parts.values())
            key = np.column_stack([own.anchors, own.blends, own.offsets]).astype(np.int32).tobytes()
            self.spans[name] = parts.setdefault(key, (slice(taken, taken + len(own)), own))[0]
        self.probes = join_probes([part for _, part in parts.values()]) if parts else None


def _probes(model: ModelData, name: str) -> Probes:
    """Reading the mirrored picture is the same as reading this one at mirrored probes."""
    cascade = model.cascades[name]
    own = cascade.stages[0].probes
    if not cascade.both_ways:
        return own
    anchors = np.array(model.scheme.mirror).take(own.anchors)
    return join_probes([own, Probes(anchors, own.blends, own.offsets.astype(np.int32) * (-1, 1), own.levels)])


def mirror_table(model: ModelData, name: str) -> np.ndarray:
    """(2, width) int32: where each result of a reading cascade lies among the mirrored picture's, and its sign."""
    if outputs := [output for output in model.outputs if output.cascade == name]:
        return np.array(mirror_of_outputs(outputs), np.int32)
    points = model.scheme.points
    return np.array([model.scheme.mirror or range(points), [1] * points], np.int32)
