"""A stage's leaves hold a few coefficients of the main components of its residuals, not every coordinate."""

from collections.abc import Callable

import numpy as np

from fernmark_trainer.common.parallel import run_all, spans

BASIS_SAMPLES = 30000  # enough to find the main components


def main_components(rows: np.ndarray, rank: int) -> np.ndarray:
    """(rank, W) orthonormal directions that keep most of the energy of (any, W) `rows`. Fewer if W is smaller."""
    return np.ascontiguousarray(np.linalg.eigh((rows.T @ rows).astype(float))[1][:, ::-1][:, :rank].T)


def to_coefficients(residuals: Callable[[slice], np.ndarray], count: int, basis: np.ndarray) -> np.ndarray:
    """(count, rank) float32, a few rows at a time, so that the full residuals never exist at once."""
    directions = basis.T.astype(np.float32)
    return np.concatenate(run_all(lambda span: residuals(span) @ directions, spans(count, 8192)))
