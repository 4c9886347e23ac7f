"""Where a face's points belong in an upright crop, as face recognisers expect it."""

import numpy as np

from edgeruntime.model.arrays import ModelData
from edgeruntime.model.scales import UNIT

# As x + iy, in shares of the crop's side. The eyes and the mouth lie where ArcFace and its kin have them.
_FEATURES = np.array([0.343 + 0.461j, 0.657 + 0.461j, 0.5 + 0.824j])
_WINDOW_CENTRE, _WINDOW_SIDE = 0.5 + 0.661j, 0.758  # where that puts the detector's window round an average face


class Alignment:
    """A scheme without eyes and a mouth may span any part of the face, so it goes by where it lies in a window."""

    def __init__(self, model: ModelData) -> None:
        scheme = model.scheme
        parts = scheme.left_eye, scheme.right_eye, scheme.mouth
        if all(parts):
            self._groups, self._targets = [list(part) for part in parts], _FEATURES
        else:
            across, down, width = (model.detector.placement if model.detector else model.placement) / UNIT
            self._groups = [[point] for point in range(scheme.points)]
            self._targets = _WINDOW_CENTRE + _WINDOW_SIDE * (complex(across, down) + width * model.mean_points)

    def crop_transform(self, points: np.ndarray, size: int) -> np.ndarray:
        """(2, 3): the similarity that takes (n, 2) points closest to their places in a crop of `size` pixels."""
        if not size >= 1:
            raise ValueError(f"size must be at least 1 pixel, not {size}")
        source = np.array([complex(*points[group].mean(axis=0)) for group in self._groups])
        target, centred = self._targets * size - (0.5 + 0.5j), source - source.mean()
        turn = np.vdot(centred, target) / (np.vdot(centred, centred).real or 1)
        shift = target.mean() - turn * source.mean()
        return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
