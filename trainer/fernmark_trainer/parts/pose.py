"""Head pose from a fit's points, by a small network, where the labels have poses. Otherwise the 3D shape gives it."""

import dataclasses

import numpy as np

from edgeruntime.model.arrays import ModelData
from fernmark_trainer import shapes
from fernmark_trainer.attributes import POSE
from fernmark_trainer.augmentation.canvases import Mix
from fernmark_trainer.learning import network, reading
from fernmark_trainer.streams import Stream
from fernmark_trainer.workshop import Workshop

_INPUTS, _UNITS = 50, 48
_DEGREES = 20  # to one at the network's outputs, while it learns
_LEAST_FACES = 200


def learn(shop: Workshop, model: ModelData) -> ModelData:
    columns = shop.survey.attributes.columns(*POSE)
    posed = np.isfinite(shop.survey.attributes.values[:, columns]).all(axis=1)
    if not columns or posed.sum() < _LEAST_FACES or model.shape_3d is None:
        return dataclasses.replace(model, pose=None)
    mix, mean = Mix(occluded=0.25, warped=0, emphasis=posed * 1.0), model.mean_points
    fits = shop.fits(model, shop.pool(Stream.POSE_PICTURES, mix, 0.5), 2, Stream.POSE_STARTS)
    fitted, kept = fits.shapes(), reading.usable(fits)
    angles = fits.canvases.attributes[fits.pictures][:, columns]
    true_turns = shapes.fit_similarity(mean, fits.canvases.truth)[0][fits.pictures]
    angles[:, 2] += np.degrees(np.angle(true_turns / shapes.fit_similarity(mean, fitted)[0]))
    rng, departures = Stream.POSE_NETWORK.generator(shop.config.seed), network.departures_of(mean, fitted[kept])
    hidden, output = network.fit_network(departures, angles[kept] / _DEGREES, _INPUTS, _UNITS, 2 / _DEGREES, rng)
    shop.progress.advance(1, "pose learned")
    return dataclasses.replace(model, pose=network.in_integers(hidden, output * _DEGREES))
