"""The trees that say which points are hidden. They read the picture and its mirror image, so both sides share them."""

import dataclasses

import numpy as np
from scipy.special import expit

from edgeruntime.model.arrays import Cascade, ModelData, Stage
from edgeruntime.model.outputs import OCCLUSION
from edgeruntime.model.scales import UNIT
from fernmark_trainer import shapes
from fernmark_trainer.augmentation.canvases import Mix
from fernmark_trainer.calibration import occlusion_table
from fernmark_trainer.learning import probes as patterns
from fernmark_trainer.learning import reading
from fernmark_trainer.learning.bases import BASIS_SAMPLES, main_components
from fernmark_trainer.learning.gprt import nearest_probes
from fernmark_trainer.streams import Stream
from fernmark_trainer.workshop import Workshop

_RANK, _DEPTH, _RATE = 24, 5, 0.55
_STEEPNESS = 8  # from a state, about its half-way point, to a logit
_LABELLED_SHARE = 0.5  # of the pictures, for the faces whose occlusion has labels
_UNKNOWN_WEIGHT, _MISSED = 0.7, 0.4


def learn(shop: Workshop, model: ModelData) -> ModelData:
    config, survey, mean = shop.config, shop.survey, model.mean_points
    labelled = np.array([face.hidden is not None for face in survey.faces])
    emphasis = np.where(
        labelled, max(_LABELLED_SHARE / (1 - _LABELLED_SHARE) * (~labelled).sum() / max(labelled.sum(), 1), 1), 1
    )
    mix = Mix(occluded=0.45, warped=config.warped / 2, emphasis=emphasis)
    both_ways = bool(model.scheme.mirror)

    def learned() -> Stage:
        fits = shop.fits(
            model, shop.pool(Stream.OCCLUSION_PICTURES, mix), min(config.starts, 3), Stream.OCCLUSION_STARTS
        )
        rng, kept = Stream.OCCLUSION_TREES.generator(config.seed), reading.usable(fits, 0.3)
        probes = patterns.retinal_probes(mean, 5, 1.0, False, rng)
        values, places = fits.read(probes, True).compress(kept, axis=1), shapes.probe_places(mean, probes)
        hidden, known = (flags[fits.pictures[kept]] for flags in (fits.canvases.hidden, fits.canvases.known))
        axes = main_components(hidden[:BASIS_SAMPLES].astype(np.float32), _RANK).astype(np.float32)

        def wanted(sums: np.ndarray) -> np.ndarray:
            """A Newton step on the logistic loss. A point without a label is likely visible, unless it looks hidden."""
            chances = expit(_STEEPNESS * (sums @ axes - 0.5))
            pulls = np.where(known, hidden - chances, -_UNKNOWN_WEIGHT * chances * (1 - chances))
            # People and models who label occlusion miss much of it, so "visible" is trusted less than "hidden".
            pulls *= np.where(known & ~hidden, 1 - _MISSED * chances, 1)
            return pulls @ axes.T * (_RATE / _STEEPNESS / max(float((chances * (1 - chances)).mean()), 0.03))

        def plan() -> tuple[np.ndarray, np.ndarray]:
            centre = mean[rng.integers(len(mean))]
            around = np.exp(-0.5 * (np.abs(mean - centre) / 0.06) ** 2)
            return nearest_probes(places, centre, int(rng.choice([24, 42, 80]))), axes @ around[:, None]

        trees = reading.boost(values, len(axes), wanted, plan, config.occlusion_forests, _DEPTH, rng)
        return reading.reading_stage("occlusion", probes, trees, axes / (1 + both_ways))

    own = Cascade((shop.stage("occlusion", learned),), both_ways=both_ways)
    canvases = shop.held_out(Stream.OCCLUSION_VALIDATION_PICTURES, dataclasses.replace(mix, occluded=0.3))
    fits = shop.fits(model, canvases, 1, Stream.VALIDATION_STARTS)
    states = fits.read_with(own) / UNIT
    judged = (
        canvases.known
        & reading.usable(fits, 0.3)[:, None]
        & (labelled[canvases.faces, None] | ~labelled[canvases.faces].any())
    )
    table = occlusion_table(states[judged], canvases.hidden[judged])
    shop.progress.advance(1, "occlusion learned")
    return dataclasses.replace(model, cascades=model.cascades | {OCCLUSION: dataclasses.replace(own, chances=table)})
