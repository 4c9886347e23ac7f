"""Outputs for every other attribute that the labels carry, such as expressions. Those learned poorly are left out."""

import dataclasses
import re

import numpy as np

from edgeruntime.model.arrays import Cascade, ModelData, Stage
from edgeruntime.model.outputs import EYES
from edgeruntime.model.scales import UNIT
from fernmark_trainer import shapes
from fernmark_trainer.attributes import POSE, mirror_of
from fernmark_trainer.augmentation.canvases import Mix
from fernmark_trainer.learning import probes as patterns
from fernmark_trainer.learning import reading
from fernmark_trainer.learning.gprt import nearest_probes
from fernmark_trainer.learning.samples import Samples
from fernmark_trainer.parts.main import CLEAN
from fernmark_trainer.parts.outputs import Scaling, with_outputs
from fernmark_trainer.progress import log
from fernmark_trainer.streams import Stream
from fernmark_trainer.workshop import Workshop

NAME = "attributes"
LEAST_CORRELATION = 0.77  # with the labels of held-out faces; a little over the 0.75 that the docs promise
_HOPELESS = 0.55  # after a short first try
_DEPTH, _MOST_OUTPUTS = 5, 128
_OF_THE_EYES = re.compile(r"eye_closed_.*|iris_[xy]_.*|look_(yaw|pitch)|eyeBlink.*|eyeLook.*")


def learn(shop: Workshop, model: ModelData) -> ModelData:
    config, table, both_ways = shop.config, shop.survey.attributes, bool(model.scheme.mirror)
    model = with_outputs(model, NAME, None, ())
    names = [
        name
        for name in table.names
        if name not in POSE and not (EYES in model.cascades and _OF_THE_EYES.fullmatch(name))
    ]
    if not names:
        return model
    # Most expressions are rare, so the faces that have one get more copies.
    values = np.ma.masked_invalid(table.values[:, table.columns(*names)])
    rarity = (np.abs(values - values.mean(axis=0)) / (values.std(axis=0) + 0.02)).filled(0).max(axis=1)
    mix = Mix(occluded=0.08, warped=0, eyes_shut=0, emphasis=np.clip(rarity / 2.5, 0.6, 3))
    fits = shop.fits(model, shop.pool(Stream.ATTRIBUTE_PICTURES, mix), min(config.starts, 2), Stream.ATTRIBUTE_STARTS)
    held_out = shop.fits(model, shop.held_out(Stream.VALIDATION_PICTURES, CLEAN, 4), 1, Stream.VALIDATION_STARTS)
    for forests, least in (
        (-(-config.attribute_forests // 6), _HOPELESS),
        (config.attribute_forests, LEAST_CORRELATION),
    ):
        cascade, scaling = _learned(shop, fits, names, forests, both_ways)
        scores = _correlations(shop, held_out, cascade, scaling)
        passed = sorted((name for name in names if scores[name] >= least), key=lambda name: (-scores[name], name))
        names = [
            name
            for name in names
            if name in passed[:_MOST_OUTPUTS] and (not both_ways or mirror_of(name)[0] in passed[:_MOST_OUTPUTS])
        ]
        if not names:
            log.info("no attribute was learned well enough to keep")
            return model
    shop.progress.advance(1, "attributes learned")
    log.info("      kept, with their correlations: %s", ", ".join(f"{name} {scores[name]:.2f}" for name in names))
    kept = [scaling.names.index(name) for name in names]
    whole = shop.floats[id(cascade.stages[0])]
    part = dataclasses.replace(whole, leaves=whole.leaves[..., kept], basis=whole.basis[np.ix_(kept, kept)])
    assert cascade.slopes is not None
    cascade = Cascade((shop.stage(NAME, lambda: part),), both_ways=both_ways, slopes=cascade.slopes[:, kept])
    return with_outputs(model, NAME, cascade, [scaling.outputs(NAME)[index] for index in kept])


def _targets(shop: Workshop, fits: Samples, names: list[str]) -> np.ndarray:
    return fits.canvases.attributes[:, shop.survey.attributes.columns(*names)][fits.pictures]


def _learned(shop: Workshop, fits: Samples, names: list[str], forests: int, both_ways: bool) -> tuple[Cascade, Scaling]:
    """The fitted shape gives what it can, in a straight line, and trees learn the rest from the pixels."""
    kept, mean = reading.usable(fits, 0.12), fits.mean
    targets = _targets(shop, fits, names)[kept]
    departures = np.hstack(list(shapes.as_rows(shapes.normalise(mean, fits.shapes()[kept]) - mean))).astype(np.float32)
    scaling = Scaling.of(names, targets, both_ways)
    standard, centre = scaling.standard(targets), departures.mean(axis=0)
    centred = departures - centre
    covariance = (centred.T @ centred).astype(float) + len(centred) * 2e-6 * np.eye(centred.shape[1])
    slopes = np.linalg.solve(covariance, centred.T @ np.nan_to_num(standard))
    # Where on the face an attribute shows: the points that move with it, other things being equal.
    pulls = np.hypot(*np.abs(slopes).reshape(2, len(mean), -1)) ** 2 + 1e-9

    def learned() -> Stage:
        rng = Stream.ATTRIBUTE_TREES.generator(shop.config.seed, forests)
        probes = patterns.retinal_probes(mean, 4, 0.7, False, rng)
        places, rest = shapes.probe_places(mean, probes), standard - departures @ slopes.astype(np.float32)
        needs = np.nan_to_num(np.nanvar(rest, axis=0)) + 1e-3

        def plan() -> tuple[np.ndarray, np.ndarray]:
            output = rng.choice(len(names), p=needs / needs.sum())
            point = rng.choice(len(mean), p=pulls[:, output] / pulls[:, output].sum())
            return nearest_probes(places, mean[point], 56), np.eye(len(names))[:, [output]]

        trees = reading.regress(fits.read(probes, True).compress(kept, axis=1), rest, plan, forests, _DEPTH, rng)
        return reading.reading_stage("outputs", probes, trees, scaling.basis())

    fixed = np.rint(np.clip(slopes @ scaling.basis() * (1 + both_ways), -256, 256) * UNIT).astype(np.int32)
    stage = shop.stage(f"{NAME}-{forests}-{len(names)}", learned)
    return Cascade((stage,), both_ways=both_ways, slopes=fixed), scaling


def _correlations(shop: Workshop, fits: Samples, cascade: Cascade, scaling: Scaling) -> dict[str, float]:
    kept = reading.usable(fits)
    read, targets = fits.read_with(cascade, scaling.outputs(NAME))[kept], _targets(shop, fits, scaling.names)[kept]
    scores = {}
    for name, ours, theirs in zip(scaling.names, read.T, targets.T, strict=True):
        ours, theirs = ours[np.isfinite(theirs)], theirs[np.isfinite(theirs)]
        varies = len(ours) > 2 and np.ptp(ours) > 0 and np.ptp(theirs) > 0
        scores[name] = float(np.corrcoef(ours, theirs)[0, 1]) if varies else 0.0
    return scores
