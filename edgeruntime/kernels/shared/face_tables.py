"""The tables with which the `describe` kernel turns a fit into a face vector."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from edgeruntime.kernels.shared.estimators import Estimator, Estimators
from edgeruntime.kernels.shared.face_vector import FACE_BITS, FACE_ONE, outputs_at
from edgeruntime.model import outputs as names
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.scales import GAUGE_BITS, UNIT, UNIT_BITS
from edgeruntime.model.scheme import Indices

Array = np.ndarray
SIGMA_STEP_BITS = 6  # the table of sigmas has 64 steps to a factor of e
SIGMA_STEPS = 8 << SIGMA_STEP_BITS  # and ends at one face unit
OCCLUSION_SHIFT = 4  # the table of occlusions has a step for each 16 of the state, from -0.5
MAIN_FIT, FOLLOWED_FIT = range(2)  # the rows for each cascade's calibration

# A *gauge* is a weighted sum of the points. The first three give the 3D mean face's projection onto the picture.
PROJECTION, BETWEEN_EYES, LIP_GAP, LID_GAP, EYE_MIDDLE, GAUGES = 0, 3, 4, 5, 7, 9
EYE_SPAN_CM = 9.0  # between an average adult's outer eye corners
_EYE_SHUT, _EYE_OPEN = 0.42, 0.95  # of the mean shape's gap between the lids
_MOUTH_SHUT, _MOUTH_OPEN = 0.03, 0.6  # the gap between the lips, over the mean shape's mouth width
_FEWEST_RING_POINTS = 4
_GATE = 1.8  # times an output's spread between random leaves, half of which is about its tremble on real video


class FacePlan(NamedTuple):
    unit_cm: float  # a face unit; 0 for a model without pose
    # Where these outputs lie in the vector
    iris_x_left: int
    iris_y_left: int
    iris_x_right: int
    iris_y_right: int
    look_yaw: int
    look_pitch: int


class FaceTables(NamedTuple):
    plan: FacePlan
    gauges: Annotated[Array, np.int64, 2]  # (GAUGES, n) Q28; zero for what the scheme lacks
    openings: Annotated[Array, np.float64, 2]  # (3, 2) face units: the lips' and each lid's gap, shut and wide open
    reported: Annotated[Array, np.int64, 1]  # the points that the box bounds
    outputs: Annotated[Array, np.int64, 2]  # (5, outputs): Q12 offset, gain to Q32, least, most, and a Q32 gate
    sigma_offsets: Annotated[Array, np.int64, 2]  # (fits, n) Q24
    sigma_gains: Annotated[Array, np.int64, 2]  # (fits, 2): to Q24 log sigma, from its state and the leaf variance
    sigmas: Annotated[Array, np.float64, 1]  # Q32 face units, by log sigma
    chances: Annotated[Array, np.float64, 2]  # (fits, steps): the probability that a point is hidden


def build_face_tables(model: ModelData, estimators: Estimators) -> FaceTables:
    scheme, slots, (projector, unit_cm) = model.scheme, output_slots(model, estimators), pose_projector(model)
    eyes = scheme.left_eye, scheme.right_eye
    gaps = [_gap(ring, scheme.points) for ring in (scheme.mouth, *eyes)]
    gauges = np.vstack([projector, *gaps, *(_middle(ring, scheme.points) for ring in eyes)])
    mouth_width = np.ptp(model.mean_points[list(scheme.mouth or [0])].real)
    lid_gaps = (gaps[1:] @ model.mean_points).imag
    sigma_offsets, sigma_gains, chances = zip(*(_calibration(model, fit) for fit in _fits(model)), strict=True)
    logs = (np.arange(SIGMA_STEPS) - SIGMA_STEPS + 0.5) / (1 << SIGMA_STEP_BITS)
    return FaceTables(
        FacePlan(unit_cm, *(slots.get(name, 0) for name in FacePlan._fields[1:])),
        np.rint(gauges * (1 << GAUGE_BITS)).astype(np.int64),
        np.vstack([mouth_width * np.array([_MOUTH_SHUT, _MOUTH_OPEN]), np.outer(lid_gaps, [_EYE_SHUT, _EYE_OPEN])]),
        np.arange(scheme.points) if model.reported is None else model.reported,
        _output_table(estimators),
        np.array(sigma_offsets, np.int64),
        np.array(sigma_gains, np.int64),
        np.exp(logs).round(9) * FACE_ONE,  # rounding hides the last bits, in which maths libraries differ
        np.array(chances),
    )


def output_slots(model: ModelData, estimators: Estimators) -> dict[str, int]:
    """Where each output lies in a face vector."""
    return {output.name: slot for slot, output in enumerate(estimators.outputs, outputs_at(model.scheme.points))}


def pose_projector(model: ModelData) -> tuple[Array, float]:
    """The (4, n) gauges that fit the 3D mean face under weak perspective, and a face unit in centimetres.

    Both are zero for a model that has no pose.
    """
    scheme, nothing = model.scheme, (np.zeros((4, model.scheme.points)), 0.0)
    if model.shape_3d is None or not (scheme.left_eye and scheme.right_eye):
        return nothing
    solid = model.shape_3d / UNIT
    eyes = solid[:, [scheme.left_eye[0], scheme.right_eye[0]]]
    # What lies below the upper lip moves with the jaw, and would pass for a nod.
    rigid = solid[1] < solid[1, list(scheme.mouth)].min(initial=math.inf)
    design = np.vstack([solid - eyes.mean(axis=1, keepdims=True), np.ones(scheme.points)]) * rigid
    span = float(np.ptp(eyes[0]))
    if not span > 0 or np.linalg.matrix_rank(design, 0.02) < 4:
        return nothing
    return np.linalg.pinv(design).T, EYE_SPAN_CM / span


def can_open(ring: Indices) -> bool:
    """Whether these points round an eye or a mouth show how open it is."""
    return len(ring) >= _FEWEST_RING_POINTS


def _gap(ring: Indices, points: int) -> Array:
    """From the upper edge to the lower. A ring begins at a corner and reaches the other half way round."""
    half, weights = len(ring) // 2, np.zeros(points)
    if can_open(ring):
        weights[list(ring[1:half])] -= 1 / (half - 1)
        weights[list(ring[half + 1 :])] += 1 / (len(ring) - half - 1)
    return weights


def _middle(ring: Indices, points: int) -> Array:
    """Half way between the corners."""
    corners = np.array([ring[0], ring[len(ring) // 2]] if ring else [], np.intp)
    return np.bincount(corners, minlength=points) / 2


def _output_table(estimators: Estimators) -> Array:
    unbounded = np.iinfo(np.int64).min, np.iinfo(np.int64).max
    gates = [gate for name, own in zip(estimators.names, estimators.all, strict=True) for gate in _gates(name, own)]
    rows = [
        (
            own.offset,
            gain := own.scale << FACE_BITS - UNIT_BITS,
            *((0, FACE_ONE) if own.name in names.EXPRESSIONS else unbounded),
            gate * gain,
        )
        for own, gate in zip(estimators.outputs, gates, strict=True)
    ]
    return np.array(rows, np.int64).reshape(-1, 5).T


def _gates(name: str, estimator: Estimator) -> list[int]:
    """Q12, for each output: the change between frames that its trees' tremble seldom reaches."""
    if name == names.OCCLUSION:
        return []
    stage = estimator.cascade.stages[0]
    variances = (stage.weighted_leaves @ stage.basis.astype(float)).var(axis=1).sum(axis=0) / 4**stage.shift
    if estimator.cascade.both_ways:
        variances = variances + variances[estimator.mirror[0]]
    return np.ceil(_GATE * np.sqrt(variances.round(3)) + 1).clip(max=1 << 20).astype(int).tolist()


def _fits(model: ModelData) -> list[ModelData]:
    return [model, model.running(names.FOLLOW)] if names.FOLLOW in model.cascades else [model]


def _calibration(model: ModelData, fit: ModelData) -> tuple[Array, tuple[int, int], Array]:
    """One row of `sigma_offsets`, `sigma_gains` and `chances`. An estimator for occlusion overrules the fit's own."""
    calibration, estimator = fit.calibration, model.cascades.get(names.OCCLUSION)
    offsets, gains, chances = np.zeros(model.scheme.points, np.int64), (0, 0), np.zeros(65)
    if calibration:
        offsets = (calibration.sigma_offsets.astype(np.int64) + (SIGMA_STEPS * UNIT >> SIGMA_STEP_BITS)) * UNIT
        sigma_gain, variance_gain = calibration.sigma_gains.tolist()
        gains, chances = (sigma_gain, round(variance_gain * UNIT * fit.variance_scale)), calibration.occlusion
    if estimator and estimator.chances is not None:
        chances = estimator.chances
    steps = 2 * UNIT >> OCCLUSION_SHIFT
    chances = np.interp(np.arange(steps + 1), np.linspace(0, steps, len(chances)), chances).round()
    return offsets, gains, chances / UNIT
