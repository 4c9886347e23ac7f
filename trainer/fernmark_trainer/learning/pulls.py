"""What a stage that moves points is fitted to.

Early stages must bring far fits in, so there a point pulls as hard as it is far. In late ones, that would fill the
leaves with the noise of the few fits that no stage can save, so a far point pulls little harder than a near one.
"""

import numpy as np

from edgeruntime.kernels.numba_twins.jit import kernel
from fernmark_trainer.common import shapes
from fernmark_trainer.common.parallel import run_all, spans
from fernmark_trainer.learning.bases import BASIS_SAMPLES
from fernmark_trainer.learning.samples import Samples

Array = np.ndarray
# Each in the first stage and in the last.
_CAPS = 8, 1.5  # times the median fit's mean miss: a worse fit pulls as if it were this far off
_KNEES = 4, 0.8  # times the usual miss: beyond it a point's pull levels off
_GAINS = 1, 1.6  # bring a usual pull back to the length of its miss
_SPAN = 8192


class Pulls:
    """Where each fit's points should go, in its own face units and orientation."""

    def __init__(self, samples: Samples, lateness: float) -> None:
        self._cap_share, self._knee_share, self._gain = (
            first * (last / first) ** lateness**2 for first, last in (_CAPS, _KNEES, _GAINS)
        )
        self._samples, self._misses = samples, np.empty((len(samples), 2 * samples.points), np.float32)

        def fill(span: slice) -> None:
            self._misses[span] = np.hstack(list(shapes.as_rows(samples.misses(span))))

        run_all(fill, spans(len(samples), _SPAN))
        self._measure()

    def rows(self, with_occlusion: bool, span: slice = slice(None)) -> Array:
        """(N, 2n or 3n) float32: x, y and perhaps occlusion."""
        moves = _softened(self._misses[span], self._cap, self._knee, self._gain)
        return np.hstack([moves, self._samples.occlusion_residuals(span)]) if with_occlusion else moves

    def after(self, moves: Array, basis: Array) -> Array:
        """Move the points by (N, R) coefficients of an orthonormal (R, 2n) basis. Returns those of the new pulls."""
        directions, renewed, parts = basis.astype(np.float32), np.empty_like(moves), spans(len(moves), _SPAN)

        def renew(span: slice) -> None:
            self._misses[span] -= moves[span] @ directions
            renewed[span] = self.rows(False, span) @ directions.T

        run_all(renew, parts)
        self._measure()
        return renewed

    def _measure(self) -> None:
        sizes = np.hypot(*np.hsplit(self._misses[:BASIS_SAMPLES], 2)).mean(axis=1)
        self._cap = self._cap_share * float(np.median(sizes)) + 1e-9
        self._knee = self._knee_share * float(np.minimum(sizes, self._cap).mean()) + 1e-9


@kernel(fastmath={"reassoc"})
def _softened(misses: Array, cap: float, knee: float, gain: float) -> Array:
    points = misses.shape[1] // 2
    pulls, lengths = np.empty_like(misses), np.empty(points, np.float32)
    for fit in range(len(misses)):
        across, down, total = misses[fit, :points], misses[fit, points:], np.float32(1e-9)
        for point in range(points):
            lengths[point] = np.sqrt(across[point] ** 2 + down[point] ** 2)
            total += lengths[point]
        share = min(1.0, cap * points / total)
        scale, bend = np.float32(gain * share), np.float32(share / knee)
        for point in range(points):
            weight = scale / np.sqrt(np.float32(1) + (bend * lengths[point]) ** 2)
            pulls[fit, point], pulls[fit, points + point] = weight * across[point], weight * down[point]
    return pulls
