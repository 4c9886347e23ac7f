"""A finished fit, as the engine hands it to the tracker."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgeruntime.inference.readout import Readout
from edgeruntime.model.geometry import Box, Similarity


@dataclass(eq=False, slots=True)
class Fit:
    state: np.ndarray
    readout: Readout  # of the cascade that made it
    place: Similarity  # where the mean shape lies closest to its points
    box: Box  # their bounds
    confidence: float | None
    confirmed: bool = True  # False when the model has no confidence, and its detector sees no face there
    # A tracked face's fit is *settled*, and then has these too.
    record: np.ndarray | None = None
    pixels: np.ndarray | None = None  # for the reading cascades
    eyes: tuple[float, float] | None = None  # how open, from 0 to 1; NaN if covered


class Lead(NamedTuple):
    """What is known of a face that is being followed."""

    last: Fit  # settled
    shift: complex  # Q16 pixels: how far it is expected to have moved since
