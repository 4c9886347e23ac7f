"""Where stages read pixels: the retinal pattern round each landmark, and points between landmarks."""

import numpy as np

from edgeruntime.model.arrays import Probes
from edgeruntime.model.scales import CROP_FACE, TAP_BITS, UNIT
from edgeruntime.model.scheme import Indices
from fernmark_trainer.common.shapes import PUPILS_IN_FACE_UNITS

# From the outermost ring to the centre, in face units. FREAK's proportions; the unit is 0.4 of the pupils' distance.
RING_RADII = np.array([24, 18, 13, 9, 6, 4, 3, 0]) / 36 * 0.4 * PUPILS_IN_FACE_UNITS
_RINGS = np.append(np.repeat(np.arange(7), 6), 7)
RETINA = RING_RADII[_RINGS] * np.exp(1j * np.pi / 3 * (np.arange(43) + _RINGS % 2 / 2))
RETINA_LEVELS = 7 - _RINGS  # level 0 is unsmoothed
_SCATTER_TRIES = 6


def smoothing_kernels() -> np.ndarray:
    """(8, taps) Q8 Gaussians, with a sigma of half of each ring's radius."""
    sigmas = np.maximum(RING_RADII[::-1] / 2 * CROP_FACE, 1e-3)
    reach = int(2.5 * sigmas.max())
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigmas[:, None]) ** 2)
    kernels = np.rint(weights / weights.sum(axis=1, keepdims=True) * (1 << TAP_BITS)).astype(np.int16)
    kernels[:, reach] += (1 << TAP_BITS) - kernels.sum(axis=1)
    return kernels


def retinal_probes(
    mean: np.ndarray, per_point: float, scale: float, smoothed: bool, rng: np.random.Generator
) -> Probes:
    """The pattern round every landmark or, as each probe costs time, an even scatter of `per_point` in 43 of them."""
    anchors, spots = np.divmod(np.arange(len(mean) * len(RETINA)), len(RETINA))
    if per_point < len(RETINA):
        # A scheme with few points still needs enough probes to see the face.
        chosen = _scatter(mean[anchors] + scale * RETINA[spots], round(per_point * max(len(mean), 48)), rng)
        anchors, spots = anchors[chosen], spots[chosen]
    return _probes(anchors, anchors, 0, scale * RETINA[spots], RETINA_LEVELS[spots] * smoothed)


def _scatter(places: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices of `count` places, each the loneliest of a few random ones: crowded landmarks share their probes."""
    gaps, chosen = np.full(len(places), np.inf), []
    for _ in range(min(count, len(places))):
        tries = rng.integers(len(places), size=_SCATTER_TRIES)
        chosen.append(tries[gaps[tries].argmax()])
        gaps = np.minimum(gaps, np.abs(places - places[chosen[-1]]))
    return np.unique(chosen)


def fern_probes(
    mean: np.ndarray, members: np.ndarray, count: int, interpolated: bool, scale: float, rng: np.random.Generator
) -> Probes:
    """Probes in the region of the landmarks `members`: on lines from one of them, or else at offsets from one."""
    anchors = rng.choice(members, count)
    if not interpolated:
        offsets = scale * RING_RADII[0] * rng.random(count) * np.exp(2j * np.pi * rng.random(count))
        return _probes(anchors, anchors, 0, offsets, 0)
    # Partners are near, but may lie outside the cluster: lines along a contour alone would never cross it.
    distances = np.abs(mean[anchors, None] - mean)
    partners = np.where(distances > 0.02, rng.gumbel(size=distances.shape) - distances / 0.15, -np.inf).argmax(axis=1)
    reach = scale * RING_RADII[0] / np.maximum(np.abs(mean[partners] - mean[anchors]), 0.02)
    return _probes(anchors, partners, np.clip(rng.normal(0, 0.5, count) * reach, -1.0, 1.25), np.zeros(count), 0)


def eye_probes(mean: np.ndarray, eye: Indices) -> Probes:
    """A close grid on an eye, and then a wide one round it. They hang on its corners, not on lids that may be wrong."""
    outer, inner = eye[0], eye[len(eye) // 2]
    close = np.linspace(-0.55, 0.55, 11) + 1j * np.linspace(-0.3, 0.25, 7)[:, None]
    wide = np.linspace(-0.9, 0.9, 7) + 1j * np.array([-0.9, -0.65, -0.45, 0.42, 0.7])[:, None]
    places = np.concatenate([close.ravel(), wide.ravel(), [-0.75, 0.75]])
    corners = np.full(len(places), outer), np.full(len(places), inner)
    return _probes(*corners, 0.5 + places.real, 1j * places.imag * abs(mean[inner] - mean[outer]), 0)


def _probes(
    anchors: np.ndarray, partners: np.ndarray, blends: np.ndarray | int, offsets: np.ndarray, levels: np.ndarray | int
) -> Probes:
    zeros = np.zeros(len(anchors), np.int16)
    return Probes(
        np.stack([anchors, partners], axis=1),
        np.rint(zeros + blends * UNIT).astype(np.int16),
        np.rint(np.stack([offsets.real, offsets.imag], axis=1) * UNIT).astype(np.int16),
        zeros + levels,
    )
