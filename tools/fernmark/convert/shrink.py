"""Quantising float models and making integer ones smaller: fewer bits, fewer coefficients, fewer points."""

import bisect
import dataclasses
import math

import numpy as np

from edgeruntime import FernmarkError
from edgeruntime.model.arrays import ModelData, Stage
from edgeruntime.model.container import stored_bits
from edgeruntime.model.fmk import to_bytes
from edgeruntime.model.state import Layout
from edgeruntime.model.validation import MAX_RANK
from fernmark.convert.recalibration import MOST_DAMAGE, recalibrated, total_damage
from fernmark_trainer.models.quantise import (
    as_float,
    bits_for,
    dequantise_stage,
    is_float,
    leaf_weights,
    quantise_stage,
)

MIN_RANK = 4
_METADATA_BYTES = 512  # room for what recalibrating adds
_OTHER_POINTS = 0.3  # the weight of points that are not reported: later stages still place their probes by them
_KEPT_ENERGY = 0.98


def in_main_components(stage: Stage, weights: np.ndarray | float = 1.0, energy: float = 1.0) -> Stage:
    """A float stage of the same effect whose coefficients are uncorrelated, the strongest on `weights` first."""
    rows = (stage.leaves * leaf_weights(stage)[..., None].astype(np.float32)).reshape(-1, stage.leaves.shape[2])
    basis = stage.basis * weights
    strengths, axes = np.linalg.eigh(basis.T @ (rows.T @ rows).astype(float) @ basis)
    strengths, axes = np.maximum(strengths[::-1], 0), axes[:, ::-1]
    rank = min(max(int(np.searchsorted(np.cumsum(strengths), energy * strengths.sum())) + 1, MIN_RANK), len(basis))
    leaves = stage.leaves @ (basis @ axes[:, :rank]).astype(np.float32)
    return dataclasses.replace(stage, leaves=leaves, basis=axes[:, :rank].T / weights)


def keep_points(model: ModelData, points: list[int]) -> ModelData:
    """Report only `points` of those now reported. The later stages lose the coefficients that serve only the rest."""
    reported = np.array(points) if model.reported is None else model.reported[points]
    weights = np.tile(np.where(np.isin(np.arange(model.scheme.points), reported), 1, _OTHER_POINTS), 2)
    stages = list(model.stages)
    for index, stage in enumerate(stages):
        if stage.target == "shape" and index >= model.readout_stage // 2:
            focused = in_main_components(as_float(stage), weights, _KEPT_ENERGY)
            if focused.leaves.size < stage.leaves.size:
                stages[index] = (
                    focused if is_float(stage) else quantise_stage(focused, max(stored_bits(stage.leaves), 2))
                )
    return recalibrated(model, dataclasses.replace(model, stages=tuple(stages), reported=reported))


def quantised(model: ModelData, bits: int | None = None) -> ModelData:
    """An integer model. A float stage without `bits` gets its recipe's, and so the bytes that the trainer wrote."""
    recipe = model.metadata.get("recipe")
    usual = bits or (recipe["bits"] if isinstance(recipe, dict) and recipe.get("bits") in range(2, 9) else 8)
    return model.with_stages(
        lambda own: tuple(
            quantise_stage(each, bits_for(each, usual)) if is_float(each) else each for each in own.stages
        )
    )


def shrink(
    model: ModelData, bits: int | None = None, rank: int | None = None, max_bytes: int | None = None
) -> ModelData:
    """An integer model with at most these bits and coefficients in a leaf, in a file of at most `max_bytes`.

    To fit the size, bits and rank are traded for the least loss. Only the stages that move points shrink, so that
    the read-out stays exact. Raises FernmarkError if the model would lose faces.
    """
    whole = quantised(model)
    if bits is rank is None and (max_bytes is None or len(to_bytes(whole)) <= max_bytes):
        return whole
    every = model.all_stages
    integers = whole.all_stages
    stages = [stage for stage in every if stage.moves_points]
    own_bits = [
        bits if bits and is_float(stage) else max(stored_bits(usual.leaves), 2)
        for stage, usual in zip(every, integers, strict=True)
        if stage.moves_points
    ]
    shares = [_shares(stage, model.layout) for stage in stages]
    highest = min(rank or MAX_RANK, max(map(len, shares)))

    def plan(most_bits: int, most_rank: int) -> list[tuple[int, int]]:
        """Each stage's bits and rank."""
        return [(min(own, most_bits), min(len(share), most_rank)) for own, share in zip(own_bits, shares, strict=True)]

    def built(chosen: list[tuple[int, int]]) -> ModelData:
        shrunk = dict(zip(stages, map(_shrunk, stages, shares, chosen), strict=True))
        return quantised(model.with_stages(lambda own: tuple(shrunk.get(stage, stage) for stage in own.stages)))

    def leaf_bytes(chosen: list[tuple[int, int]]) -> float:
        """With the bases, and room for their alignment."""
        sizes = ((stage.leaves[..., 0].size, stage.basis.shape[1]) for stage in stages)
        return sum(
            r * (leaves * b + width * 12) / 8 + 64 for (leaves, width), (b, r) in zip(sizes, chosen, strict=True)
        )

    def loss(chosen: list[tuple[int, int]]) -> float:
        return sum(np.sort(share)[:-r].sum() + noise[b] for share, (b, r) in zip(shares, chosen, strict=True))

    def size(chosen: list[tuple[int, int]]) -> int:
        return len(to_bytes(built(chosen))) + _METADATA_BYTES

    def is_bearable(chosen: list[tuple[int, int]]) -> bool:
        return whole.calibration is None or total_damage(whole, built(chosen)) <= MOST_DAMAGE

    largest, smallest = plan(bits or 8, highest), plan(2, MIN_RANK)
    if max_bytes is None or not is_bearable(largest):
        return recalibrated(whole, built(largest))
    widths, ranks = range(2, min(bits or 8, max(own_bits)) + 1), range(min(MIN_RANK, highest), highest + 1)
    noise = {b: _rounding_loss(model.stages[model.readout_stage // 2], b) for b in widths}
    room = max_bytes - size(smallest) + leaf_bytes(smallest)
    by_loss = sorted((plan(b, r) for b in widths for r in ranks), key=loss)
    best = next((chosen for chosen in by_loss if leaf_bytes(chosen) <= room and size(chosen) <= max_bytes), None)
    if best and is_bearable(best):
        return recalibrated(whole, built(best))

    # Fall back on the smallest model that is bearable, so that every size from its own upwards works.
    least = largest
    for width in reversed(widths):
        smaller = [plan(width, r) for r in ranks if leaf_bytes(plan(width, r)) < leaf_bytes(least)]
        if smaller and is_bearable(smaller[-1]):
            least = smaller[bisect.bisect_left(smaller, True, key=is_bearable)]
    if size(least) > max_bytes:
        raise FernmarkError(
            f"this model cannot be made smaller than {math.ceil(size(least) / 1e4) / 100:.2f} MB and still find faces: "
            "ask for that size, or train a smaller recipe"
        )
    return recalibrated(whole, built(least))


def _rounding_loss(stage: Stage, bits: int) -> float:
    """The share of a stage's output that is noise at this many bits. Rare large leaves, like dlib's, raise it."""
    exact = as_float(stage)
    rounded = dequantise_stage(quantise_stage(exact, bits))
    # Medians, as the large leaves are seldom reached.
    outputs = [each.leaves[::4] @ each.basis for each in (exact, rounded)]
    return float(
        np.median(((outputs[1] - outputs[0]) ** 2).sum(axis=2)) / (np.median((outputs[0] ** 2).sum(axis=2)) + 1e-30)
    )


def _shares(stage: Stage, layout: Layout) -> np.ndarray:
    """(R,) each coefficient's share of the stage's output. Outputs in different units each count in full."""
    floats = as_float(stage)
    energies = ((floats.leaves**2).sum(axis=(0, 1), dtype=float)[:, None] * floats.basis**2).T
    edges = [layout.occlusion.start]
    blocks = [block.sum(axis=0) for block in np.split(energies, edges) if len(block)]
    return np.mean([block / (block.sum() + 1e-30) for block in blocks], axis=0)


def _shrunk(stage: Stage, shares: np.ndarray, chosen: tuple[int, int]) -> Stage:
    bits, rank = chosen
    if rank < len(shares):
        kept = np.sort(np.argsort(-shares, kind="stable")[:rank])
        stage = dataclasses.replace(stage, leaves=stage.leaves[..., kept], basis=stage.basis[kept])
    return quantise_stage(as_float(stage), bits) if is_float(stage) or bits < stored_bits(stage.leaves) else stage
