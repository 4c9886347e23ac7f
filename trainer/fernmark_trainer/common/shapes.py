"""Shape statistics in floats. A shape is (..., n) complex: x + iy. A similarity is a complex scale and a centre."""

from collections.abc import Sequence

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.model.arrays import ModelData, Probes
from edgeruntime.model.geometry import OUTLINE_FIFTHS
from edgeruntime.model.scales import UNIT
from edgeruntime.model.scheme import Scheme

PUPILS_IN_FACE_UNITS = 0.45  # stands in for the distance between the pupils in a scheme without eyes


def as_complex(points: np.ndarray) -> np.ndarray:
    """(..., n, 2) to (..., n)."""
    return points[..., 0] + 1j * points[..., 1]


def as_rows(shape: np.ndarray) -> np.ndarray:
    """(n,) to (2, n)."""
    return np.array([shape.real, shape.imag])


def of_model(model: ModelData) -> np.ndarray:
    """(n,) its mean shape in face units."""
    return model.mean_points


def probe_places(shape: np.ndarray, probes: Probes) -> np.ndarray:
    """(P,) where the probes lie on a shape in face units."""
    first, second = shape[probes.anchors.T]
    return first + (probes.blends * (second - first) + as_complex(probes.offsets)) / UNIT


def fit_similarity(mean: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scale and centre, each (...,), that bring the centred `mean` closest to each shape."""
    return shapes @ (mean.conj() / np.vdot(mean, mean).real), shapes.mean(axis=-1)


def middle(shapes: np.ndarray) -> np.ndarray:
    """(...,) the centre of each shape's bounds."""
    return (shapes.real.min(-1) + shapes.real.max(-1) + 1j * (shapes.imag.min(-1) + shapes.imag.max(-1))) / 2


def box_similarity(
    mean: np.ndarray, shapes: np.ndarray, outline: float | np.ndarray = OUTLINE_FIFTHS / 5
) -> tuple[np.ndarray, np.ndarray]:
    """`fit_similarity`, centred like a detector's box: this share of the way from the features to the outline."""
    scales, centroids = fit_similarity(mean, shapes)
    return scales, centroids + outline * (middle(shapes) - scales * middle(mean) - centroids)


def bounds(shape: np.ndarray) -> tuple[float, float, float, float]:
    """The box round the labelled points of one shape."""
    return np.nanmin(shape.real), np.nanmin(shape.imag), np.nanmax(shape.real), np.nanmax(shape.imag)


def normalise(mean: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Shapes in face units, upright and centred."""
    scales, centres = fit_similarity(mean, shapes)
    return (shapes - centres[..., None]) / scales[..., None]


def mean_shape(shapes: np.ndarray, scheme: Scheme) -> np.ndarray:
    """The Procrustes mean of (F, n) shapes: centred, one unit wide, and symmetric where the scheme has a mirror."""
    known = np.isfinite(shapes)
    if not known.any(axis=0).all():
        raise FernmarkError(f"no face has a label for landmark {known.any(axis=0).argmin()}")
    centred = shapes - np.nanmean(shapes, axis=1, keepdims=True)
    mean = np.nanmean(centred / np.nanstd(centred, axis=1, keepdims=True), axis=0)
    for _ in range(4 if known.all() else 12):
        scales, centres = _fit_known(mean, shapes)
        mean = np.nanmean((shapes - centres[:, None]) / scales[:, None], axis=0)
        mean -= mean.mean()
    if scheme.mirror:
        mirrored = -mean[list(scheme.mirror)].conj()
        mean = mean * np.exp(0.5j * np.angle(np.vdot(mean, mirrored)))
        mean = (mean - mean[list(scheme.mirror)].conj()) / 2
    return mean / max(np.ptp(mean.real), np.ptp(mean.imag) / 3)


def _fit_known(mean: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`fit_similarity` for (F, n) shapes in which some points are NaN."""
    own_means = np.where(np.isfinite(shapes), mean, np.nan)
    middles = np.nanmean(own_means, axis=1)
    centred = own_means - middles[:, None]
    scales = np.nansum(shapes * centred.conj(), axis=1) / np.maximum(np.nansum(np.abs(centred) ** 2, axis=1), 1e-12)
    return scales, np.nanmean(shapes, axis=1) - scales * middles


def filled_in(shapes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """(F, n) shapes with each NaN point put where the shape's other points make it likeliest."""
    missing = np.tile(np.isnan(shapes), 2)
    if not missing.any():
        return shapes
    scales, centres = (each[:, None] for each in _fit_known(mean, shapes))
    departures = np.nan_to_num(np.hstack(list(as_rows((shapes - centres) / scales - mean))))
    departures[missing] = 0
    for _ in range(3):
        precision = np.linalg.inv(departures.T @ departures / len(shapes) + 1e-4 * np.eye(2 * len(mean)))
        for row, gaps in zip(departures, missing, strict=True):
            if gaps.any():
                row[gaps] = -np.linalg.solve(precision[gaps][:, gaps], precision[gaps][:, ~gaps] @ row[~gaps])
    guesses = centres + scales * (mean + departures[:, : len(mean)] + 1j * departures[:, len(mean) :])
    return np.where(np.isnan(shapes), guesses, shapes)


def with_mirrors(normalised: np.ndarray, scheme: Scheme) -> np.ndarray:
    return np.concatenate([normalised, -normalised[:, list(scheme.mirror)].conj()]) if scheme.mirror else normalised


def grid_zones(mean: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The cell of each place in a 3 x 3 grid over the mean shape, row by row."""
    axes, bounds = as_rows(places), as_rows(mean)
    shares = (axes - bounds.min(axis=1, keepdims=True)) / np.maximum(np.ptp(bounds, axis=1, keepdims=True), 1e-6)
    columns, rows = np.clip(3 * shares, 0, 2).astype(int)
    return 3 * rows + columns


def factor_depths(normalised: np.ndarray, mean: np.ndarray, scheme: Scheme) -> np.ndarray | None:
    """(n,) each landmark's depth in face units, away from the camera, or None where the shapes do not reveal it.

    Turning a head moves each point sideways in proportion to its depth. Expressions are mostly symmetric, so that
    motion is the main component of the shapes' asymmetry. It gives depth up to a factor: pictures alone fix that
    factor badly (the bas-relief ambiguity), so it is set to make the eyes and the mouth lie as on a real head.
    """
    if not (scheme.mirror and scheme.left_eye and scheme.right_eye) or len(normalised) < 20:
        return None
    asymmetry = normalised.real + normalised.real[:, list(scheme.mirror)]
    depths = np.linalg.eigh(asymmetry.T @ asymmetry)[1][:, -1]
    depths = depths * np.sign(depths @ np.abs(mean.real))  # the sides of a face lie behind its middle
    eye_span = abs(mean[scheme.right_eye[0]] - mean[scheme.left_eye[0]])
    relief = depths[scheme.left_eye[0]] - depths.min()
    if relief < 0.1 * np.ptp(depths):
        return None
    depths *= _NOSE_BEFORE_EYES * eye_span / relief
    yaw_sines = np.abs(asymmetry @ depths) / (2 * depths @ depths)
    return depths if np.quantile(yaw_sines, 0.9) >= np.sin(np.radians(_LEAST_TURN)) else None


_LEAST_TURN = 12  # degrees, in a tenth of the faces; a model that has seen less would call every head frontal
_NOSE_BEFORE_EYES = 0.42  # the nose tip's lead on the outer eye corners, over the distance between those corners


def pupil_distances(shapes: np.ndarray, scheme: Scheme) -> np.ndarray | None:
    """(...,) in the shapes' units, or None for a scheme without eyes."""
    if scheme.pupils:
        return np.abs(shapes[..., scheme.pupils[0]] - shapes[..., scheme.pupils[1]])
    if scheme.left_eye and scheme.right_eye:
        return np.abs(shapes[..., list(scheme.left_eye)].mean(-1) - shapes[..., list(scheme.right_eye)].mean(-1))
    return None


def error_units(shapes: np.ndarray, mean: np.ndarray, scheme: Scheme) -> np.ndarray:
    """(...,) what errors are divided by: the distance between the pupils, or its stand-in.

    On a head so turned that the pupils draw together, it is nearly what a frontal face of that size would have.
    """
    sizes, distances = np.abs(fit_similarity(mean, shapes)[0]), pupil_distances(shapes, scheme)
    if distances is None:
        return PUPILS_IN_FACE_UNITS * sizes
    return np.maximum(distances, 0.9 * sizes * np.abs(pupil_distances(mean, scheme)))  # type: ignore[arg-type]


def visible_errors(fitted: np.ndarray, truth: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """(N,) the mean error of the visible points of (N, n) shapes."""
    visible = ~hidden | hidden.all(axis=1, keepdims=True)
    return (np.abs(fitted - truth) * visible).sum(axis=1) / visible.sum(axis=1)


def eye_middle(shapes: np.ndarray, ring: Sequence[int]) -> np.ndarray:
    """(...,) half way between an eye's corners, which a blink does not move."""
    return (shapes[..., ring[0]] + shapes[..., ring[len(ring) // 2]]) / 2
