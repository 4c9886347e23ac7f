"""Which scheme a data set's points follow: a built-in one, the user's TOML file, or one inferred from their shape."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from edgeruntime.errors import FernmarkError, ModelFormatError
from edgeruntime.model.scheme import Indices, Scheme
from edgeruntime.model.validation import check_scheme
from edgeruntime.toml import normal_key, read_toml, unknown_key
from fernmark_trainer.common import shapes
from fernmark_trainer.datasets.schemes import BUILT_IN, IBUG_68, mirror_from_pairs

INFERRED = "inferred"
_KEYS = ("name", "points", "mirror", "left_eye", "right_eye", "mouth", "pupils", "outlines")
_SYMMETRIC = 0.045  # face units between the mean shape and its mirror image, on average


def choose_scheme(wanted: Scheme | str | os.PathLike[str] | None, labels: np.ndarray) -> Scheme:
    """For (F, n) complex `labels`."""
    return scheme_for_shape(
        wanted, shapes.mean_shape(labels[:: -(-len(labels) // 2000)], Scheme("", labels.shape[1])), len(labels) >= 20
    )


def scheme_for_shape(
    wanted: Scheme | str | os.PathLike[str] | None, mean: np.ndarray, is_average: bool = True
) -> Scheme:
    """A few faces do not average to a symmetric shape, so without `is_average` more asymmetry is allowed."""
    limit = _SYMMETRIC if is_average else 4 * _SYMMETRIC
    if wanted is None:
        for scheme in BUILT_IN.values():
            if scheme.points == len(mean) and asymmetry(mean, scheme.mirror) < 2 * limit:
                return scheme
        scheme, first = Scheme(f"{INFERRED}-{len(mean)}", len(mean), infer_mirror(mean)), mean[: IBUG_68.points]
        if len(mean) <= IBUG_68.points or asymmetry(first - first.mean(), IBUG_68.mirror) >= 2 * limit:
            return scheme
        # Many schemes add a forehead or pupils after iBUG's points.
        mirror = scheme.mirror if scheme.mirror[: IBUG_68.points] == IBUG_68.mirror else ()
        return dataclasses.replace(
            IBUG_68, name=f"{IBUG_68.name}+{len(mean) - IBUG_68.points}", points=len(mean), mirror=mirror
        )
    if not isinstance(wanted, Scheme):
        by_name = {alias: known for name, known in BUILT_IN.items() for alias in (name, *name.split("-"))}
        if not (built_in := by_name.get(str(wanted).lower())) and not Path(wanted).exists():
            raise FernmarkError(f"{wanted}: neither a scheme file nor one of {', '.join(BUILT_IN)}")
        wanted = built_in or read_scheme(Path(wanted), mean)
    if wanted.points != len(mean):
        raise FernmarkError(f"the scheme {wanted.name} has {wanted.points} points, but the labels have {len(mean)}")
    if wanted.mirror and asymmetry(mean, wanted.mirror) > 2 * limit:
        raise FernmarkError(f"the mirror pairs of the scheme {wanted.name} do not fit the labels (they count from 0)")
    return wanted


def asymmetry(mean: np.ndarray, mirror: Indices) -> float:
    """The mean distance between a shape's points and their partners' mirror images, about the best axis."""
    return float(np.abs(shapes.normalise(mean, -mean[list(mirror)].conj()) - mean).mean())


def infer_mirror(mean: np.ndarray) -> Indices:
    """Pair the points of a mean shape across its axis, closest first. Empty if it has no such symmetry."""
    best, best_asymmetry = (), _SYMMETRIC
    for roll in np.linspace(-0.3, 0.3, 13):
        turned = mean * np.exp(1j * roll)
        distances = np.abs(turned[:, None] + turned.conj())
        mirror = np.full(len(mean), -1)
        for _ in range(len(mean)):
            if (mirror >= 0).all():
                break
            pair = list(np.unravel_index(distances.argmin(), distances.shape))
            mirror[pair] = pair[::-1]
            distances[pair] = distances[:, pair] = np.inf
        # Measured without a further fit, which would let any few points pass.
        if (gap := np.abs(turned + turned[mirror].conj()).mean()) < best_asymmetry:
            best, best_asymmetry = tuple(mirror.tolist()), gap
    return best


def read_scheme(path: Path, mean: np.ndarray) -> Scheme:
    """Without a `mirror` key, the pairs are inferred from the `mean` shape."""
    values: dict[str, Any] = {}
    for key, value in read_toml(path).items():
        if normal_key(key) not in _KEYS:
            raise unknown_key(path, key, _KEYS)
        values[normal_key(key)] = value
    points, outlines = values.get("points", len(mean)), values.get("outlines", {})
    if _unquoted(points) != len(mean):
        raise FernmarkError(f"{path}: points is {points!r}, but the labels have {len(mean)}")

    def indices(key: str, value: Any) -> Indices:
        value = list(map(_unquoted, value)) if isinstance(value, list) else value
        if not isinstance(value, list) or not all(type(index) is int and 0 <= index < len(mean) for index in value):
            raise FernmarkError(f"{path}: {key} must list landmarks from 0 to {len(mean) - 1}, not {value!r}")
        return tuple(value)

    def lists(key: str, value: Any) -> list[Indices]:
        nested = isinstance(value, list) and all(isinstance(item, list) for item in value)
        return [indices(key, item) for item in (value if nested else [value])]

    mirror = infer_mirror(mean)
    if "mirror" in values:
        pairs = lists("mirror", values["mirror"])
        if any(len(pair) != 2 for pair in pairs):
            raise FernmarkError(f"{path}: mirror must list pairs, like [[0, 3], [1, 2]]")
        mirror = mirror_from_pairs(len(mean), [(pair[0], pair[1]) for pair in pairs]) if pairs else ()
    named = outlines.items() if isinstance(outlines, dict) else [("outlines", outlines)]
    lines = [(part, line) for part, value in named for line in lists(f"outlines.{part}", value) if line]
    parts = {key: indices(key, values.get(key, [])) for key in ("left_eye", "right_eye", "mouth", "pupils")}
    if parts["left_eye"] and parts["right_eye"] and mean[parts["left_eye"][0]].real > mean[parts["right_eye"][0]].real:
        raise FernmarkError(f"{path}: left_eye is the one on the picture's left; swap it with right_eye")
    scheme = Scheme(
        str(values.get("name") or path.stem),
        len(mean),
        mirror,
        outlines=tuple(line for _, line in lines),
        parts=tuple(part for part, _ in lines),
        **parts,
    )
    try:
        check_scheme(scheme)
    except ModelFormatError as error:
        raise FernmarkError(f"{path}: {str(error).removeprefix('scheme.')}") from None
    return scheme


def _unquoted(value: Any) -> Any:
    """A whole number that was typed in quotes, as a number."""
    return int(value) if isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,9}\s*", value) else value
