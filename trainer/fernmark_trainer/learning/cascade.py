"""Learning one stage of any kind, and choosing the number of clusters."""

import dataclasses

import numpy as np

from edgeruntime.model.arrays import Stage
from fernmark_trainer.augmentation.canvases import Canvases
from fernmark_trainer.common import shapes
from fernmark_trainer.common.progress import log
from fernmark_trainer.common.random_streams import Stream
from fernmark_trainer.config import TrainingConfig
from fernmark_trainer.datasets.survey import Survey
from fernmark_trainer.learning.clusters import CLUSTER_COUNTS, cluster_landmarks
from fernmark_trainer.learning.ferns import learn_fern_stage
from fernmark_trainer.learning.gprt import learn_gprt_stage
from fernmark_trainer.learning.plan import GPRT, StagePlan, plan_stages
from fernmark_trainer.learning.samples import Samples, box_starts
from fernmark_trainer.models.quantise import quantise_stage, without_unused_probes


def learn_stage(samples: Samples, plan: StagePlan, config: TrainingConfig, faces: int, stream: Stream) -> Stage:
    """A float stage. Each has its own random numbers, so that training can resume at any of them."""
    rng = stream.generator(config.seed, plan.index)
    stage = (
        learn_gprt_stage(samples, plan, config, faces, rng)
        if plan.kind == GPRT
        else learn_fern_stage(samples, plan, config, rng)
    )
    return without_unused_probes(stage)


def mean_error(samples: Samples) -> float:
    """In percent of the distance between the pupils."""
    truth = samples.canvases.truth[samples.pictures]
    units = shapes.error_units(truth, samples.mean, samples.model.scheme)
    return float(100 * (np.abs(samples.shapes() - truth).mean(axis=1) / units).mean())


def choose_clusters(survey: Survey, canvases: Canvases, validation: Samples, config: TrainingConfig) -> np.ndarray:
    """(n,) the clustering whose ferns do best on the validation faces, after a short run of shared GPRT stages."""
    short = dataclasses.replace(
        config, gprt_stages=7, forests=12, tree_samples=24000, fern_stages=3, whole_face_stages=0
    )
    few = canvases.part(slice(12000))
    starts = box_starts(validation.model, few, 2, Stream.CLUSTER_STARTS.generator(config.seed))
    sets = Samples(validation.model, few, starts), validation.copy()
    plans = plan_stages(short)

    def run(sets: tuple[Samples, ...], plans: list[StagePlan], recipe: TrainingConfig) -> None:
        for plan in plans:
            stage = quantise_stage(learn_stage(sets[0], plan, recipe, len(survey.training), Stream.STAGES), recipe.bits)
            for samples in sets:
                samples.advance(stage)

    run(sets, plans[: short.gprt_stages], short)
    trials = []
    for count in CLUSTER_COUNTS:
        clusters = cluster_landmarks(survey.normalised, count)
        copies = tuple(samples.copy(clusters=clusters) for samples in sets)
        # Every K gets the same number of ferns; otherwise the largest would win by size alone.
        run(copies, plans[short.gprt_stages :], dataclasses.replace(short, fern_steps=round(84 / count)))
        trials.append((mean_error(copies[1]), clusters))
        log.info("      K = %d: validation error %.3f", count, trials[-1][0])
    return min(trials, key=lambda trial: trial[0])[1]
