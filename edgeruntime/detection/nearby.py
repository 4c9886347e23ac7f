"""Running the detector at one place only. It stands in for the confidence that a converted model lacks."""

import functools

import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.windows import Plan
from edgeruntime.kernels.shared.atlas import SIDES, Strip
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.scales import PIXEL_BITS, UNIT_BITS, round_shift

_SIDE, _WINDOW = 96, 64  # pixels of the upright picture, and of a window in it; the detector reads it halved
_SHIFTS = range(-4, 5, 2)


def detector_sees(finder: Finder, image: np.ndarray, place: Similarity) -> bool:
    """Whether the detector finds a face where the mean shape lies, once that is turned upright."""
    hits = finder.hits(_upright_window(image, place, finder.detector.placement), _plan_near())
    return 2 * int(hits[:, 3].sum()) >= finder.detector.strong_score


def _upright_window(image: np.ndarray, place: Similarity, placement: np.ndarray) -> np.ndarray:
    """An image of _SIDE pixels square, centred on the window that `placement` would have turned into `place`."""
    across, down, width = placement.tolist()
    steps = ((np.arange(_SIDE, dtype=np.int64) - _SIDE // 2) << UNIT_BITS) // _WINDOW
    us, vs = (steps - across), (steps - down)[:, None]
    columns = round_shift(place.x + (place.cos * us - place.sin * vs) // width, PIXEL_BITS)
    rows = round_shift(place.y + (place.sin * us + place.cos * vs) // width, PIXEL_BITS)
    return image[rows.clip(0, image.shape[0] - 1), columns.clip(0, image.shape[1] - 1)]


@functools.cache
def _plan_near() -> Plan:
    """Windows of every size about the middle of an upright picture."""
    side = _SIDE // 2
    windows = [
        (((side - length) // 2 + down) * side + (side - length) // 2 + across, size)
        for size, length in enumerate(SIDES)
        for down in _SHIFTS
        for across in _SHIFTS
    ]
    origins, sizes = np.array(windows).T
    return Plan((Strip(1, 0, 0, side, side, 0),), (side, side), origins.astype(np.int32), sizes.astype(np.uint8))
