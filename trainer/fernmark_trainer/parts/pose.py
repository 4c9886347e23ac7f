"""Head pose from a fit's points, by a small network, where the labels have poses. Otherwise the 3D shape gives it."""

import dataclasses

import numpy as np
from scipy.spatial.transform import Rotation

from edgeruntime.model.arrays import ModelData
from edgeruntime.model.scales import UNIT
from fernmark_trainer.augmentation.canvases import Mix
from fernmark_trainer.common import shapes
from fernmark_trainer.common.random_streams import Stream
from fernmark_trainer.datasets.attributes import POSE
from fernmark_trainer.learning import network, reading
from fernmark_trainer.parts.training_run import TrainingRun

_INPUTS, _UNITS = 50, 40
_DEGREES = 20  # to one at the network's outputs, while it learns
_LEAST_FACES = 200
_PROJECTED_SHARE = 0.15  # of the fits: shapes of the 3D mean face, which hold the angles to their geometric meaning
_MIRROR_SIGNS = np.array([-1, 1, -1])


def learn(run: TrainingRun, model: ModelData) -> ModelData:
    columns = run.survey.attributes.columns(*POSE)
    posed = np.isfinite(run.survey.attributes.values[:, columns]).all(axis=1)
    if not columns or posed.sum() < _LEAST_FACES or model.shape_3d is None:
        return dataclasses.replace(model, pose=None)
    mix, mean = Mix(occluded=0.25, warped=0, emphasis=posed * 1.0), model.mean_points
    fits = run.fits(model, run.pool(Stream.POSE_PICTURES, mix, 0.5), 2, Stream.POSE_STARTS)
    fitted, kept = fits.shapes(), reading.usable(fits)
    angles = fits.canvases.attributes[fits.pictures][:, columns]
    true_turns = shapes.fit_similarity(mean, fits.canvases.truth)[0][fits.pictures]
    angles[:, 2] += np.degrees(np.angle(true_turns / shapes.fit_similarity(mean, fitted)[0]))
    rng = Stream.POSE_NETWORK.generator(run.config.seed)
    projected, exact = _projections(model, round(_PROJECTED_SHARE * len(fitted)), rng)
    departures = network.departures_of(mean, np.vstack([fitted[kept], projected]))
    targets = np.vstack([angles[kept], exact]) / _DEGREES
    hidden, output = network.fit_network(departures, targets, _INPUTS, _UNITS, 2 / _DEGREES, rng)
    if model.scheme.mirror:
        hidden, output = _with_mirror_image(hidden, output, list(model.scheme.mirror))
    run.progress.advance(1, "pose learned")
    return dataclasses.replace(model, pose=network.in_integers(hidden, output * _DEGREES))


def _projections(model: ModelData, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(N, n) complex views of the 3D mean face, and their (N, 3) degrees, the roll being beyond the shape's own."""
    assert model.shape_3d is not None
    angles = rng.uniform(-1, 1, (count, 3)) * (40, 25, 0)
    turns = Rotation.from_euler("xyz", -angles[:, [1, 0, 2]], degrees=True).as_matrix()
    x, y, depth = (turns @ (model.shape_3d / UNIT)).transpose(1, 0, 2)
    views = (x + 1j * y) / (1 + depth * rng.uniform(0, 0.3, (count, 1)))  # from three face widths away, or further
    angles[:, 2] = -np.angle(shapes.fit_similarity(model.mean_points, views)[0], deg=True)
    return views, angles


def _with_mirror_image(hidden: np.ndarray, output: np.ndarray, mirror: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Twice the units, which give the mean of a shape's angles and its mirror image's, so neither side is favoured."""
    across, down = np.split(hidden[:-1], 2)
    twins = np.vstack([-across[mirror], down[mirror], hidden[-1:]])
    halves = output[:-1], output[:-1] * _MIRROR_SIGNS, output[-1:] * (1 + _MIRROR_SIGNS)
    return np.hstack([hidden, twins]), np.vstack(halves) / 2
