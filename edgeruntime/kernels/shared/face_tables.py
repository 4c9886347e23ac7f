"""A calibration as look-up tables, so that both backends turn a state into the same floats."""

from typing import NamedTuple

import numpy as np

from edgeruntime.model.arrays import Calibration, ModelData
from edgeruntime.model.geometry import aligner
from edgeruntime.model.scales import UNIT

SIGMA_STEP_BITS = 6  # the table of sigmas has 64 steps to a factor of e
SIGMA_STEPS = 8 << SIGMA_STEP_BITS  # and ends at one face unit
OCCLUSION_SHIFT = 4  # the table of occlusions has a step for each 16 of the state, from -0.5


class Tables(NamedTuple):
    aligner: np.ndarray  # (2, 2n) int64
    sigma_offsets: np.ndarray  # (n,) int64, Q24
    sigmas: np.ndarray  # face units, by log sigma
    occlusions: np.ndarray  # probabilities, by state
    sigma_gain: int  # Q12
    variance_gain: int  # Q24 log sigma for each unit of summed leaf variance


def build_tables(model: ModelData, calibration: Calibration) -> Tables:
    sigma_gain, variance_gain = calibration.sigma_gains.tolist()
    logs = (np.arange(SIGMA_STEPS) - SIGMA_STEPS + 0.5) / (1 << SIGMA_STEP_BITS)
    return Tables(
        aligner(model.mean_shape),
        (calibration.sigma_offsets.astype(np.int64) + (SIGMA_STEPS * UNIT >> SIGMA_STEP_BITS)) * UNIT,
        np.exp(logs).round(9),  # rounding hides the last bits, in which maths libraries differ
        occlusion_steps(calibration.occlusion),
        sigma_gain,
        round(variance_gain * UNIT * model.variance_scale),
    )


def occlusion_steps(chances: np.ndarray) -> np.ndarray:
    """A file's 65 Q12 probabilities, interpolated."""
    steps = 2 * UNIT >> OCCLUSION_SHIFT
    return np.interp(np.arange(steps + 1), np.linspace(0, steps, 65), chances).round() / UNIT
