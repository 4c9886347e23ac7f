"""A small rectifier network from a fitted shape to a few numbers."""

import numpy as np

from edgeruntime.model.arrays import Network
from edgeruntime.model.scales import UNIT
from fernmark_trainer.common import shapes
from fernmark_trainer.learning.bases import BASIS_SAMPLES, main_components

_BATCH, _MOST_STEPS = 256, 14000


def departures_of(mean: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """(N, 2n) float32 face units, from (N, n) complex pixels."""
    return np.hstack(list(shapes.as_rows(shapes.normalise(mean, fitted) - mean))).astype(np.float32)


def fit_network(
    departures: np.ndarray, targets: np.ndarray, inputs: int, units: int, tolerance: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Two layers, each with its bias as its last row, for (N, W) `targets` of about unit spread; NaN is unknown.

    It sees the shapes' first `inputs` main components. An error beyond `tolerance` counts by its size, not its square.
    """
    axes = main_components(departures[:BASIS_SAMPLES], inputs)
    spreads = (departures[:BASIS_SAMPLES] @ axes.T).std(axis=0) + 1e-4
    axes /= (spreads**0.75 * spreads[min(8, len(axes) - 1)] ** 0.25)[:, None]  # not quite white: the last are noisy
    rows = np.column_stack([departures @ axes.T.astype(np.float32), np.ones(len(departures), np.float32)])
    sizes = (rows.shape[1], units), (units + 1, targets.shape[1])
    layers = [rng.normal(0, spread, size).astype(np.float32) for spread, size in zip((0.12, 0.05), sizes, strict=True)]
    moments, steps = [np.zeros((2, *size), np.float32) for size in sizes], min(len(rows) // 2, _MOST_STEPS)
    for step in range(steps):
        batch = rng.integers(len(rows), size=_BATCH)
        hidden = np.column_stack([np.maximum(rows[batch] @ layers[0], 0), rows[batch, -1]])
        slopes = np.nan_to_num(np.clip((hidden @ layers[1] - targets[batch]) / tolerance, -1, 1)) / _BATCH
        gradients = rows[batch].T @ ((slopes @ layers[1][:-1].T) * (hidden[:, :-1] > 0)), hidden.T @ slopes
        for layer, gradient, (average, square) in zip(layers, gradients, moments, strict=True):  # Adam
            average += 0.1 * (gradient - average)
            square += 0.01 * (gradient**2 - square)
            layer -= 0.004 * (1 - step / steps) * (average / (np.sqrt(square) + 1e-8) + 0.08 * layer)
    return np.vstack([axes.T @ layers[0][:-1], layers[0][-1:]]), layers[1].astype(float)


def predict(layers: tuple[np.ndarray, np.ndarray], departures: np.ndarray) -> np.ndarray:
    hidden, output = (layer.astype(np.float32) for layer in layers)
    return np.maximum(departures @ hidden[:-1] + hidden[-1], 0) @ output[:-1] + output[-1]


def in_integers(hidden: np.ndarray, output: np.ndarray) -> Network:
    hidden, output = (np.rint(np.clip(layer, -1024, 1024) * UNIT).astype(np.int32) for layer in (hidden, output))
    return Network(hidden, output)
