"""Head pose from a fit's points, by a small network, where the labels have poses. Otherwise the 3D shape gives it."""

import dataclasses

import numpy as np

from edgeruntime.model.arrays import ModelData, PoseNetwork
from edgeruntime.model.scales import UNIT
from fernmark_trainer import shapes
from fernmark_trainer.attributes import POSE
from fernmark_trainer.augmentation.canvases import Mix
from fernmark_trainer.learning import reading
from fernmark_trainer.learning.bases import main_components
from fernmark_trainer.streams import Stream
from fernmark_trainer.workshop import Workshop

_INPUTS, _UNITS, _BATCH, _STEPS = 40, 48, 256, 12000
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
    departures = np.hstack(list(shapes.as_rows(shapes.normalise(mean, fitted[kept]) - mean)))
    axes = main_components(departures, _INPUTS)
    spreads = (departures @ axes.T).std(axis=0)
    axes /= (
        np.sqrt(spreads * spreads[min(3, len(axes) - 1)])[:, None] + 1e-4
    )  # half whitened: the last are mostly noise
    rng = Stream.POSE_NETWORK.generator(shop.config.seed)
    first, second = _fit(departures @ axes.T, angles[kept] / _DEGREES, rng)
    hidden = np.vstack([axes.T @ first[:-1], first[-1:]])
    shop.progress.advance(1, "pose learned")
    return dataclasses.replace(model, pose=PoseNetwork(_fixed(hidden), _fixed(second * _DEGREES)))


def _fit(inputs: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The two layers of a rectifier network, each with its bias as its last row: Adam on the absolute error."""
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    layers = rng.normal(0, 0.15, (inputs.shape[1], _UNITS)), rng.normal(0, 0.05, (_UNITS + 1, targets.shape[1]))
    moments = [np.zeros((2, *layer.shape)) for layer in layers]
    for step in range(_STEPS):
        batch = rng.integers(len(inputs), size=_BATCH)
        units = np.column_stack([np.maximum(inputs[batch] @ layers[0], 0), np.ones(_BATCH)])
        slopes = np.clip((units @ layers[1] - targets[batch]) * _DEGREES / 2, -1, 1) / _BATCH
        gradients = inputs[batch].T @ ((slopes @ layers[1][:-1].T) * (units[:, :-1] > 0)), units.T @ slopes
        for layer, gradient, (average, square) in zip(layers, gradients, moments, strict=True):
            average += 0.1 * (gradient - average)
            square += 0.01 * (gradient**2 - square)
            layer -= 0.004 * (1 - step / _STEPS) * (average / (np.sqrt(square) + 1e-8) + 0.05 * layer)
    return layers


def _fixed(weights: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(weights, -1024, 1024) * UNIT).astype(np.int32)
