"""A fitted face's fields and their text as one compiled call. `inference/fitted_face.py` is the reference.

Its floats can differ from the reference's in their last bits, so only their text leaves here, and only where those
bits cannot show.
"""

import dataclasses
import math
import threading
from typing import Any

import numpy as np
from numba import float64, from_dtype, int32, int64, uint8, uintp
from numba.extending import register_jitable

from edgeruntime.kernels import fields, head
from edgeruntime.kernels import program as layout
from edgeruntime.kernels.cascade_numba import PROGRAM
from edgeruntime.kernels.fields import Form, Gauges
from edgeruntime.kernels.jit import entry_point, inner, kernel
from edgeruntime.kernels.reading_numba import departures_of, read
from edgeruntime.kernels.readout_numba import TABLES, fill_rows, hidden_chance
from edgeruntime.kernels.sampling import Sampling, mirror_table
from edgeruntime.kernels.tables import Tables, occlusion_steps
from edgeruntime.kernels.text_numba import DECLINED, LONGEST_NUMBER, fill
from edgeruntime.model import outputs as names
from edgeruntime.model.arrays import ModelData, Network
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.scales import PIXEL, UNIT, UNIT_BITS
from edgeruntime.model.state import ROWS

Array = np.ndarray
_Place = tuple[Any, Any, Any, Any]  # x, y, cos and sin, as in a `Similarity`
for _function in (head.nearest_rotation, head.length, head.unit, head.in_range, head.position, head.gaze, head.turned):
    register_jitable(_function)

_OCCLUDES = -1  # in the place of a cascade's first output
_READING = np.dtype([(name, np.int64) for name in ("pixels_from", "pixels_to", "first_output", "network_at", "units")])
_OUTPUT = np.dtype([(name, np.float64) for name in ("gain", "offset", "least", "most")])
_EYE_OUTPUTS = (*names.IRIS_X, *names.IRIS_Y, names.LOOK_YAW, names.LOOK_PITCH)
_PLAN = np.dtype(
    [
        *((name, np.float64) for name in ("mouth_shut", "mouth_range", "unit_cm")),
        *((name, np.int64) for name in ("pose_at", "pose_units", *_EYE_OUTPUTS)),  # in `networks`; among the numbers
    ]
)
_UNBOUNDED = -math.inf, math.inf
_NO_TABLES = Tables(np.zeros((2, 0), np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros(0), 0, 0)


@inner
def _weigh(inputs: Array, weights: Array, sums: Array) -> int:
    """`sums = inputs @ weights`, for flat weights. Returns where they end, and the biases begin."""
    width = len(sums)
    for column in range(width):
        sums[column] = 0
    for row in range(len(inputs)):
        own, value = weights[row * width :], inputs[row]
        for column in range(width):
            sums[column] += value * own[column]
    return len(inputs) * width


@inner
def _add_network(
    state: Array, place: _Place, landmarks: Array, weights: Array, units: int, work: Array, values: Array
) -> None:
    """Add what a cascade's network says of the state's shape to Q12 `values`. `work` is (2, long) int64 scratch."""
    (x, y, cos, sin), outputs = place, len(values)
    departures, hidden, sums = work[0, : 2 * landmarks.shape[1]], work[1, :units], work[0, :outputs]
    departures_of(state, x, y, cos >> UNIT_BITS, sin >> UNIT_BITS, landmarks, departures)
    biases = weights[_weigh(departures, weights, hidden) :]
    for unit in range(units):
        hidden[unit] = max((hidden[unit] >> UNIT_BITS) + biases[unit], 0)
    biases = biases[units + _weigh(hidden, biases[units:], sums) :]
    for output in range(outputs):
        values[output] += (sums[output] >> UNIT_BITS) + biases[output]


@inner
def _bound(rows: Array, reported: Array, box: Array) -> None:
    for axis in range(2):
        least, most = math.inf, -math.inf
        for point in reported:
            least, most = min(least, rows[axis, point]), max(most, rows[axis, point])
        box[axis], box[2 + axis] = least, most


@inner
def _weighted(rows: Array, weights: Array, row: int) -> tuple[float, float]:
    x = y = 0.0
    for point in range(rows.shape[1]):
        x += weights[row, point] * rows[fields.X, point]
        y += weights[row, point] * rows[fields.Y, point]
    return x, y


@inner
def _upright(x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    """From pixels to face units."""
    norm = cos * cos + sin * sin
    return (cos * x + sin * y) / norm, (cos * y - sin * x) / norm


@inner
def _learned_angles(
    rows: Array, place: _Place, landmarks: Array, weights: Array, units: int, reals: Array
) -> head.Vector:
    """Yaw, pitch and roll by the model's network. `place` is in pixels, and `reals` is (2, long) scratch."""
    (x, y, cos, sin), points = place, rows.shape[1]
    departures, hidden, angles = reals[0, : 2 * points], reals[1, :units], reals[0, :3]
    for point in range(points):
        u, v = _upright(rows[fields.X, point] - x, rows[fields.Y, point] - y, cos, sin)
        departures[point] = u - landmarks[layout.MEAN_X, point] / UNIT
        departures[points + point] = v - landmarks[layout.MEAN_Y, point] / UNIT
    biases = weights[_weigh(departures, weights, hidden) :]
    for unit in range(units):
        hidden[unit] = max((hidden[unit] + biases[unit]) / UNIT, 0.0)
    biases = biases[units + _weigh(hidden, biases[units:], angles) :]
    yaw, pitch, roll = (angles[0] + biases[0]) / UNIT, (angles[1] + biases[1]) / UNIT, (angles[2] + biases[2]) / UNIT
    return head.in_range(yaw, pitch, roll + math.degrees(math.atan2(sin, cos)))


@inner
def _pose_and_gaze(
    rows: Array,
    turn: tuple[float, float],
    view: tuple[int, int, float],
    plan: Any,
    weights: Array,
    landmarks: Array,
    networks: Array,
    reals: Array,
    numbers: Array,
) -> None:
    """`turn` is the face's width in pixels, times the cosine and the sine of its roll."""
    a0, d0 = _weighted(rows, weights, fields.PROJECTION)
    a1, d1 = _weighted(rows, weights, fields.PROJECTION + 1)
    a2, d2 = _weighted(rows, weights, fields.PROJECTION + 2)
    u, v = _weighted(rows, weights, fields.PROJECTION + 3)
    if plan.pose_units:
        place = (*_weighted(rows, weights, fields.CENTRE), *turn)
        yaw, pitch, roll = _learned_angles(rows, place, landmarks, networks[plan.pose_at :], plan.pose_units, reals)
    else:
        yaw, pitch, roll = head.nearest_rotation((a0, a1, a2), (d0, d1, d2))
    pose, gaze = numbers[fields.POSE :], numbers[fields.GAZE :]
    pose[0], pose[1], pose[2] = yaw, pitch, roll
    pose[3], pose[4], pose[5] = head.position((a0, a1, a2), (d0, d1, d2), u, v, plan.unit_cm, view)
    gaze[0], gaze[1] = head.gaze(yaw, pitch, roll, numbers[plan.look_yaw], numbers[plan.look_pitch])


@inner
def _place_iris(state: Array, corners: Array, cos: int, sin: int, u: float, v: float, centre: Array) -> None:
    """It lies (u, v) face units from between the eye's corners."""
    centre[0] = ((int64(state[corners[0]]) + state[corners[2]]) / 2 + (cos * u - sin * v)) / PIXEL
    centre[1] = ((int64(state[corners[1]]) + state[corners[3]]) / 2 + (sin * u + cos * v)) / PIXEL


_FACE = int32[::1], int32[::1], uint8[::1], *[int64] * 6, float64
_FORM = uint8[::1], int32[::1], int32[::1], int64
_SCRATCH = float64[::1], float64[:, ::1], int32[:, ::1], uint8[::1], int64[:, ::1], float64[:, ::1], uint8[::1]
_RECORDS = tuple(from_dtype(record)[::1] for record in (_PLAN, _READING, _OUTPUT))
_MODEL = *_RECORDS, int32[:, :, ::1], int32[::1], float64[::1], float64[:, ::1], int32[::1], int32[::1]


@kernel(int64(*_FACE, *TABLES, *_FORM, *_SCRATCH, *_MODEL, *PROGRAM), _nrt=False)
def _describe(
    state: Array, shape: Array, pixels: Array, x: int, y: int, cos: int, sin: int,
    height: int, width: int, field_of_view: float,
    aligner: Array, sigma_offsets: Array, sigmas: Array, occlusions: Array, sigma_gain: int, variance_gain: int,
    form: Array, picks: Array, cascades: Array, needs_pose: int,
    numbers: Array, rows: Array, words: Array, octets: Array, work: Array, reals: Array, text: Array,
    plans: Array, readings: Array, outputs: Array, mirrors: Array, networks: Array, chances: Array,
    weights: Array, corners: Array, reported: Array,
    settings: Array, stages: Array, landmarks: Array, curve: Array,
    probes: Array, tests: Array, leaves: Array, zones: Array, bases: Array,
) -> int:  # fmt: skip
    """Fill `numbers`, of which `rows` is a part, and then `text`. Returns its length, or DECLINED."""
    plan, points = plans[0], rows.shape[1]
    if len(sigmas):
        fill_rows(state, height, width, aligner, sigma_offsets, sigmas, occlusions, sigma_gain, variance_gain, rows)

    for cascade in cascades:
        reading, stage = readings[cascade], stages[cascade]
        results, values, network = words[4], work[2, : stage.outputs], networks[reading.network_at :]
        own, mirror, contrast = pixels[reading.pixels_from : reading.pixels_to], mirrors[cascade], settings[0].contrast
        read(own, mirror, stage, contrast, landmarks, curve, tests, leaves, bases, words, octets, results)
        for index in range(stage.outputs):
            values[index] = results[index]
        if reading.units:
            _add_network(state, (x, y, cos, sin), landmarks, network, reading.units, work, values)
        for index in range(stage.outputs):
            if reading.first_output == _OCCLUDES:
                across, down = state[index], state[points + index]
                rows[fields.OCCLUSION, index] = hidden_chance(chances, values[index], across, down, height, width)
            else:
                output = outputs[reading.first_output + index]
                value = min(max(output.gain * values[index] + output.offset, output.least), output.most)
                numbers[uintp(fields.POINT_ROWS + rows.size + reading.first_output + index)] = value
    if len(corners):
        u, v = numbers[plan.iris_x_left], numbers[plan.iris_y_left]
        _place_iris(state, corners, cos, sin, u, v, numbers[fields.IRISES :])
        u, v = numbers[plan.iris_x_right], numbers[plan.iris_y_right]
        _place_iris(state, corners[4:], cos, sin, u, v, numbers[fields.IRISES + 2 :])

    # All that follows is measured on the shape that the face reports, which may be smoothed.
    for point in range(points):
        rows[fields.X, point], rows[fields.Y, point] = shape[point] / PIXEL, shape[points + point] / PIXEL
    _bound(rows, reported, numbers[fields.BOX :])
    real, imaginary = _weighted(rows, weights, fields.ALIGN_REAL), _weighted(rows, weights, fields.ALIGN_IMAGINARY)
    turn_cos, turn_sin = real[0] - imaginary[1], real[1] + imaginary[0]
    if math.hypot(turn_cos, turn_sin) < 1:  # the measures of a face that has shrunk to a dot are rounding errors
        return DECLINED
    gap_x, gap_y = _weighted(rows, weights, fields.LIP_GAP)
    gap = _upright(gap_x, gap_y, turn_cos, turn_sin)[1]
    numbers[fields.MOUTH_OPEN] = min(max((gap - plan.mouth_shut) / plan.mouth_range, 0.0), 1.0)
    if needs_pose:
        turn, view = (turn_cos, turn_sin), (height, width, field_of_view)
        _pose_and_gaze(rows, turn, view, plan, weights, landmarks, networks, reals, numbers)
    return fill(form, picks, numbers, text)


_call = entry_point(_describe)


class _Scratch(threading.local):
    def __init__(self, points: int, outputs: int, length: int) -> None:
        first_output = fields.POINT_ROWS + len(ROWS) * points
        numbers = np.zeros(first_output + outputs)
        self.arrays = (
            numbers,
            numbers[fields.POINT_ROWS : first_output].reshape(len(ROWS), points),
            np.empty((5, length), np.int32),
            np.empty(256 + length, np.uint8),
            np.empty((3, length), np.int64),
            np.empty((2, length)),
        )
        self.text = np.empty(0, np.uint8)


class Describer:
    def __init__(self, model: ModelData, gauges: Gauges) -> None:
        cascades = [model.cascades[name] for name in fields.reading_cascades(model)]
        stages = tuple(cascade.stages[0] for cascade in cascades)
        program = layout.build_program(dataclasses.replace(model, stages=stages or model.stages[:1]))
        networks, starts, units = _joined([*(cascade.network for cascade in cascades), model.pose])
        places, outputs, points = fields.output_places(model), _output_table(model), model.scheme.points
        plan = gauges.mouth_shut, gauges.mouth_range, gauges.unit_cm, starts[-1], units[-1]
        chances = model.cascades[names.OCCLUSION].chances if names.OCCLUSION in model.cascades else None
        self._tables = (
            np.array([(*plan, *(places.get(name, 0) for name in _EYE_OUTPUTS))], _PLAN),
            _reading_table(model, starts, units),
            outputs,
            _mirror_tables(model),
            networks,
            np.zeros(0) if chances is None else occlusion_steps(chances),
            np.ascontiguousarray(gauges.weights, np.float64),
            gauges.eye_corners.astype(np.int32),
            np.array(range(points) if model.reported is None else model.reported, np.int32),
            *program,
        )
        self._scratch = _Scratch(points, len(outputs), max(int(program.settings["scratch"][0]), 2 * points, *units))

    def __call__(
        self,
        form: Form,
        state: Array,
        shape: Array,
        pixels: Array,
        place: Similarity,
        view: tuple[int, int, float],
        tables: Tables | None,
    ) -> str | None:
        scratch, room = self._scratch, len(form.text) + LONGEST_NUMBER * len(form.picks)
        if len(text := scratch.text) < room:
            text = scratch.text = np.empty(room, np.uint8)
        pixels, tables = np.ascontiguousarray(pixels), tables or _NO_TABLES  # numpy may have taken the pixels
        length = _call(state, shape, pixels, *place, *view, *tables, *form, *scratch.arrays, text, *self._tables)
        return None if length == DECLINED else str(text.data[:length], "utf-8")


def _joined(networks: list[Network | None]) -> tuple[Array, list[int], list[int]]:
    """All their layers as flat int32, where each network begins there, and its hidden units: 0 if it is absent."""
    flat = [np.append(own.hidden, own.output) if own else np.zeros(0) for own in networks]
    starts = np.cumsum([0, *map(len, flat[:-1])]).tolist()
    return np.concatenate(flat).astype(np.int32), starts, [own.hidden.shape[1] if own else 0 for own in networks]


def _reading_table(model: ModelData, network_starts: list[int], units: list[int]) -> Array:
    spans, sources = Sampling(model).spans, [output.cascade for output in fields.read_outputs(model)]
    table = np.empty(len(spans), _READING)
    for index, name in enumerate(fields.reading_cascades(model)):
        first_output = _OCCLUDES if name == names.OCCLUSION else sources.index(name)
        table[index] = spans[name].start, spans[name].stop, first_output, network_starts[index], units[index]
    return table


def _output_table(model: ModelData) -> Array:
    lines = [
        (own.scale / UNIT, own.offset * own.scale / UNIT, *((0, 1) if own.name in names.EXPRESSIONS else _UNBOUNDED))
        for own in fields.read_outputs(model)
    ]
    return np.array(lines, _OUTPUT)


def _mirror_tables(model: ModelData) -> Array:
    """(cascades, 2, the widest's width) int32."""
    tables = [mirror_table(model, name) for name in fields.reading_cascades(model)]
    padded = np.zeros((len(tables), 2, max((table.shape[1] for table in tables), default=0)), np.int32)
    for room, table in zip(padded, tables, strict=True):
        room[:, : table.shape[1]] = table
    return padded
