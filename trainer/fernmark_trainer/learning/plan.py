"""The order of a cascade's stages, and how they change from coarse to fine."""

from dataclasses import dataclass

import numpy as np

from fernmark_trainer.config import TrainingConfig

GPRT, WHOLE_FACE_FERNS, CLUSTERED_FERNS = "GPRT", "whole-face ferns", "clustered ferns"


@dataclass(frozen=True)
class StagePlan:
    index: int
    kind: str
    scale: float  # of the probes' pattern
    rank: int
    probes_per_point: float
    with_occlusion: bool
    measures_light: bool
    forests: int
    lateness: float  # from 0, where fits are far off, to 1, where they are polished


def plan_stages(config: TrainingConfig) -> list[StagePlan]:
    """Early stages only find the pose, so they get few coefficients and probes, and the late ones many."""
    count = config.gprt_stages + config.fern_stages
    on_the_face = round(0.25 * count)  # from this stage on, the probes lie on the face
    plans = []
    for index, scale in enumerate(np.geomspace(config.pattern_first, config.pattern_last, count).tolist()):
        fern = index - config.gprt_stages
        kind = GPRT if fern < 0 else WHOLE_FACE_FERNS if fern < config.whole_face_stages else CLUSTERED_FERNS
        progress = min(index / max(0.9 * ((config.gprt_stages or count) - 1), 1), 1)
        # One short of a multiple of 16: with its variance, a leaf then fills whole vectors.
        rank = min(16 * max(int(0.5 + (config.rank + 1) * (0.15 + 0.85 * progress) / 16), 1) - 1, config.rank)
        share = 1 if config.probes_per_point == 43 else 0.35 + 0.65 * progress
        with_occlusion = config.fern_stages > 0 and fern >= -1  # the ferns' first votes need an estimate
        rank = config.rank if progress == 1 else rank
        plans.append(
            StagePlan(
                index,
                kind,
                scale,
                rank,
                share * config.probes_per_point,
                with_occlusion,
                index in (0, on_the_face),
                config.forests,
                index / max(count - 1, 1),
            )
        )
    return plans


def plan_follow_stages(config: TrainingConfig) -> list[StagePlan]:
    """A tracked face begins close, so these are like a main cascade's last stages."""
    count, plans = config.follow_stages, []
    for index, scale in enumerate(np.geomspace(0.75, 1.2 * config.pattern_last, count).tolist()):
        progress = index / max(count - 1, 1)
        rank = min(16 * round(2 + 2 * progress) - 1, config.rank)
        probes = config.probes_per_point * (0.45 + 0.2 * progress)
        lateness = 0.4 + 0.5 * progress
        plans.append(StagePlan(index, GPRT, scale, rank, probes, False, index == 0, config.follow_forests, lateness))
    return plans
