"""Reading a finished fit in numba, equal to `reading_numpy` to the bit."""

from typing import Any

import numpy as np
from numba import int16, int32, int64, uint8, uint64, uintp, void

from edgeruntime.kernels import program as layout
from edgeruntime.kernels.cascade_numba import (
    PROGRAM,
    addressable,
    expand,
    find_leaves,
    read_probes,
    set_tones,
    similarity,
    sum_leaves,
)
from edgeruntime.kernels.jit import ANY_IMAGE, entry_point, inner, kernel
from edgeruntime.kernels.sampling import mirror_table
from edgeruntime.model.arrays import ModelData, Probes

Array = np.ndarray


@inner
def _floor_quotient(value: int, divisor: int) -> int:
    """`value // divisor` for a positive divisor, without numba's branch on the sign, which is guessed wrong here."""
    sign = value >> 63
    return int64(uint64(value ^ sign) // uint64(divisor)) ^ sign


@inner
def departures_of(shape: Array, x: int, y: int, cos: int, sin: int, landmarks: Array, out: Array) -> None:
    """`Aligner.departures` into (2n,) int64 `out`, from a place whose `cos` and `sin` are Q4."""
    points, norm = landmarks.shape[1], cos * cos + sin * sin + 1
    for point in range(points):
        u, v = shape[point] - x, shape[uintp(points + point)] - y
        out[point] = _floor_quotient(cos * u + sin * v, norm) - landmarks[layout.MEAN_X, point]
        out[uintp(points + point)] = _floor_quotient(cos * v - sin * u, norm) - landmarks[layout.MEAN_Y, point]


@inner
def sample(image: Array, state: Array, landmarks: Array, probes: Array, words: Array, pixels: Array) -> None:
    """`words` is (3 or more, P or more) int32 scratch."""
    cos, sin = similarity(landmarks, state)
    read_probes(image, 1, False, probes, 0, True, state, state[landmarks.shape[1] :], cos, sin, words, pixels)


@inner
def read(
    pixels: Array,
    mirror: Array,
    stage: Any,
    contrast: int,
    landmarks: Array,
    curve: Array,
    tests: Array,
    leaves: Array,
    bases: Array,
    words: Array,
    octets: Array,
    results: Array,
) -> None:
    """Fill `results` from the pixels of one way or of both. `words` and `octets` are scratch, as for a cascade."""
    tones, values, rows = octets[:256], octets[256 : 256 + stage.probes], words[3, : stage.trees]
    for way in range(len(pixels) // stage.probes):
        own = pixels[way * stage.probes : (way + 1) * stage.probes]
        set_tones(curve, contrast, True, own, words[0], 0, tones)
        for probe in range(len(own)):
            values[probe] = tones[own[probe]]
        find_leaves(stage, tests[stage.test_at :], values, rows)
        sum_leaves(stage, leaves, rows, rows, words[0])
        expand(stage, bases, landmarks[layout.CLUSTER], words[0], words[1], words[2])
        for output in range(stage.outputs):
            if way:
                results[output] += (words[2, mirror[0, output]] >> (stage.shift & 31)) * mirror[1, output]
            else:
                results[output] = words[2, output] >> (stage.shift & 31)


@kernel(void(ANY_IMAGE, int32[::1], int32[:, ::1], int16[:, ::1], uint8[::1]))
def _sample_alone(image: Array, state: Array, landmarks: Array, probes: Array, pixels: Array) -> None:
    sample(image, state, landmarks, probes, np.empty((3, len(pixels)), np.int32), pixels)


@kernel(void(uint8[::1], int32[:, ::1], int32[::1], *PROGRAM))
def _read_alone(
    pixels: Array,
    mirror: Array,
    results: Array,
    settings: Array,
    stages: Array,
    landmarks: Array,
    curve: Array,
    probes: Array,
    tests: Array,
    leaves: Array,
    zones: Array,
    bases: Array,
) -> None:
    model = settings[0]
    words, octets = np.empty((4, model.scratch), np.int32), np.empty(256 + model.scratch, np.uint8)
    read(pixels, mirror, stages[0], model.contrast, landmarks, curve, tests, leaves, bases, words, octets, results)


_call_sample, _call_read = entry_point(_sample_alone), entry_point(_read_alone)


class Sampler:
    def __init__(self, model: ModelData, probes: Probes) -> None:
        self._landmarks, self._probes = layout.landmark_table(model), layout.probe_table(probes)

    def __call__(self, gray: Array, state: Array) -> Array:
        pixels = np.empty(self._probes.shape[1], np.uint8)
        _call_sample(addressable(gray), state, self._landmarks, self._probes, pixels)
        return pixels


class Reader:
    def __init__(self, model: ModelData, name: str) -> None:
        self._program, self._mirror = layout.build_program(model.running(name)), mirror_table(model, name)

    def __call__(self, pixels: Array) -> Array:
        results = np.empty(self._mirror.shape[1], np.int32)
        _call_read(np.ascontiguousarray(pixels), self._mirror, results, *self._program)
        return results
