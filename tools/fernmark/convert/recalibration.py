"""Recalibrating a shrunken model: sigma and confidence allow for what it lost, and too great a loss is refused."""

import dataclasses
import math

import numpy as np

from edgeruntime import FernmarkError
from edgeruntime.model.arrays import Calibration, ModelData, Stage
from edgeruntime.model.outputs import FOLLOW
from edgeruntime.model.scales import UNIT
from fernmark_trainer.models.quantise import as_float, leaf_weights

# Measured on held-out faces: for each unit of `damage`, the log error outgrows log sigma by about this much.
_ERROR_GROWTH = 0.8
_UNREACHABLE_WEIGHT = 2
MOST_DAMAGE = 0.12  # beyond it faces are lost, which no calibration can mend
_ADDED = "shrinking"  # in the metadata: the damage so far, so that shrinking twice is no way round the limit


def damage(before: ModelData, after: ModelData) -> float:
    """The mean share of the stages' moves that `after` gets wrong, on the points that it reports."""
    points = np.arange(after.scheme.points) if after.reported is None else after.reported.astype(np.intp)
    columns = np.concatenate([points, points + after.layout.y.start])
    pairs = [(old, new) for old, new in zip(before.stages, after.stages, strict=True) if old.moves_points]
    return float(np.mean([0 if old is new else _lost_share(old, new, columns) for old, new in pairs]))


def _lost_share(old: Stage, new: Stage, columns: np.ndarray) -> float:
    exact, rough = (
        (own.leaves[::3] * leaf_weights(own)[::3, :, None]) @ own.basis[:, columns] for own in map(as_float, (old, new))
    )
    # Later stages absorb rounding, but not a move that no coefficient is left for.
    kept = np.linalg.qr(as_float(new).basis[:, columns].T)[0]
    unreachable = (exact**2).sum() - ((exact @ kept) ** 2).sum()
    return float(
        (((rough - exact) ** 2).sum() + _UNREACHABLE_WEIGHT * max(unreachable, 0)) / ((exact**2).sum() + 1e-30)
    )


def total_damage(before: ModelData, after: ModelData) -> float:
    """Of the worse of the cascades that fit points, with that of any earlier shrinking. Zero without a calibration."""
    if before.calibration is None:
        return 0.0
    earlier = before.metadata.get(_ADDED)
    own = [damage(before, after)]
    if FOLLOW in after.cascades:
        own.append(damage(before.running(FOLLOW), after.running(FOLLOW)))
    return max(own) + (earlier if isinstance(earlier, float) else 0)


def recalibrated(before: ModelData, after: ModelData) -> ModelData:
    """`after`, with sigma and confidence that allow for its damage. Raises FernmarkError if that is too great."""
    total = total_damage(before, after)
    if after.calibration is None or total == total_damage(before, before):
        return after
    if total > MOST_DAMAGE:
        raise FernmarkError(
            f"so small a model would lose faces and be wrong with confidence: it loses {total:.0%} of what its stages "
            f"do, and can bear {MOST_DAMAGE:.0%}. Allow more bits or rank, or train a smaller recipe"
        )
    cascades = dict(after.cascades)
    if FOLLOW in cascades and (own := cascades[FOLLOW].calibration):
        lost = damage(before.running(FOLLOW), after.running(FOLLOW))
        cascades[FOLLOW] = dataclasses.replace(cascades[FOLLOW], calibration=_less_sure(own, lost))
    return dataclasses.replace(
        after,
        calibration=_less_sure(after.calibration, damage(before, after)),
        cascades=cascades,
        metadata=after.metadata | {_ADDED: math.ceil(total * 1e4) / 1e4},
    )


def _less_sure(calibration: Calibration, lost: float) -> Calibration:
    """Sigma and the fit's score are both logarithms of an error."""
    growth, confidence = _ERROR_GROWTH * lost, calibration.confidence.astype(np.int32)
    confidence[1, 1] -= round(growth * int(confidence[1, 0]))
    offsets = calibration.sigma_offsets.astype(np.int32) + round(growth * UNIT)
    return dataclasses.replace(calibration, sigma_offsets=offsets, confidence=confidence)
