"""Between float stages and integer ones.

A float stage is a `Stage` whose leaves and basis are floats, whose weights count from 0 to 1, and whose output is in
face units (or probabilities, or logarithms) with no shift.
"""

import dataclasses

import numpy as np

from edgeruntime.errors import ModelFormatError
from edgeruntime.model.arrays import Stage
from edgeruntime.model.scales import FULL_WEIGHT, UNIT

_LARGEST_BASIS_VALUE = 1023
_HEADROOM = 2.0**30  # for 8 standard deviations of the int32 product, were a stage's leaves independent


def is_float(stage: Stage) -> bool:
    return stage.leaves.dtype.kind == "f"


def as_float(stage: Stage) -> Stage:
    return stage if is_float(stage) else dequantise_stage(stage)


def bits_for(stage: Stage, bits: int) -> int:
    """For a recipe's `bits`. Leaves that judge or read differ more in size, and a few coefficients cost little."""
    return bits if stage.moves_points else max(bits, 5 if stage.leaves.shape[2] > 4 else 7)


def quantise_stage(stage: Stage, bits: int) -> Stage:
    """Leaves of `bits` bits, with for each coefficient the step that loses least; the basis takes up the steps."""
    low, high = -(1 << bits - 1), (1 << bits - 1) - 1
    weights = leaf_weights(stage)[..., None]
    largest = np.abs(stage.leaves).max(axis=(0, 1)).astype(float) + 1e-12
    trials = [largest / high * share for share in np.geomspace(1, 0.08, 24)]
    some = slice(None, None, -(-stage.leaves.size // 500_000))
    losses = [
        (
            ((np.clip(np.rint(stage.leaves[some] / steps), low, high) * steps - stage.leaves[some]) * weights[some])
            ** 2
        ).sum(axis=(0, 1))
        for steps in trials
    ]
    steps = np.take_along_axis(np.array(trials), np.argmin(losses, axis=0)[None], 0)[0]
    leaves = np.clip(np.rint(stage.leaves / steps), low, high).astype(np.int8)

    stage = dataclasses.replace(stage, weight_shift=0 if stage.variances is None else bits - 2)
    full_weight = _full_weight(stage)
    basis = stage.basis * steps[:, None] * (UNIT / full_weight)
    sums = full_weight * np.sqrt((leaves.astype(np.float32) ** 2).mean(axis=1).sum(axis=0))
    # A fit's leaves tend to agree, so their sum can grow with their number rather than with its root.
    spread = 8 * np.sqrt(((sums[:, None] * basis) ** 2).sum(axis=0).max()) * len(leaves) ** 0.25
    room = min(_LARGEST_BASIS_VALUE / (np.abs(basis).max() + 1e-12), _HEADROOM / (spread + 1e-12))
    shift = int(np.clip(np.floor(np.log2(room)), 0, 30))
    integers = np.clip(np.rint(basis * 2.0**shift), -32767, 32767).astype(np.int16)
    return dataclasses.replace(stage, leaves=leaves, basis=integers, shift=shift)


def dequantise_stage(stage: Stage) -> Stage:
    basis = stage.basis * (_full_weight(stage) / UNIT / 2.0**stage.shift)
    return dataclasses.replace(stage, leaves=stage.leaves.astype(np.float32), basis=basis, shift=0, weight_shift=0)


def shaped_like_integers(stage: Stage) -> Stage:
    """A stand-in that lets a stage from a file be validated even if it is float. Raises ModelFormatError."""
    arrays = stage.leaves, stage.basis
    if not all(isinstance(array, np.ndarray) for array in arrays) or not is_float(stage):
        return stage
    if stage.basis.dtype.kind != "f" or not all((np.abs(array) < 1e6).all() for array in arrays):
        raise ModelFormatError("the leaves and basis of a float stage must all be finite floats")
    return dataclasses.replace(stage, leaves=np.zeros_like(arrays[0], np.int8), basis=np.zeros_like(arrays[1], np.int8))


def leaf_weights(stage: Stage) -> np.ndarray:
    """(T, leaves) from 0 to 1. A fern's vote is not known in advance, and counts as 1."""
    return np.ones(stage.leaves.shape[:2]) if stage.variances is None else 1 - stage.variances / FULL_WEIGHT


def without_unused_probes(stage: Stage) -> Stage:
    if stage.measures_light:
        return stage  # the light is measured on all of them
    used, pairs = np.unique(stage.pairs, return_inverse=True)
    return dataclasses.replace(stage, probes=stage.probes.select(used), pairs=pairs.reshape(stage.pairs.shape))


def _full_weight(stage: Stage) -> int:
    return 1 if stage.variances is None and stage.zones is None else FULL_WEIGHT >> stage.weight_shift
