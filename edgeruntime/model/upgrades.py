"""Bringing the contents of an older .fmk or .npz file up to the current schema, one version at a time.

A step spells out the numbers that its release ran with, so that an old model behaves as it did.
"""

import math
from typing import Any

from edgeruntime.errors import ModelFormatError

VERSION = 2


def check_version(version: Any) -> None:
    if type(version) is not int or version < 1:
        raise ModelFormatError(f"there is no format version {version!r}")
    if version > VERSION:
        raise ModelFormatError(f"format version {version} is newer than this fernmark reads ({VERSION}): upgrade it")


def upgraded(version: Any, description: dict[str, Any]) -> dict[str, Any]:
    """A file's JSON object as the current version would have it. No step so far touches the arrays."""
    check_version(version)
    for step in _STEPS[version - 1 :]:
        description = step(description)
    return description


def _to_version_2(description: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept its margins in the code, and only their share, `strictness`, in the file."""
    description = dict(description)
    if isinstance(detector := description.get("detector"), dict):
        description["detector"] = detector | {"strong_score": 40 * 256}
    if isinstance(calibration := description.get("calibration"), dict):
        calibration = description["calibration"] = calibration | {"usual_scatter": 40, "scatter_gain": 12}
        strictness = calibration.pop("strictness", 4096)
        if type(strictness) is not int or not 0 <= strictness <= 4096:
            raise ModelFormatError("calibration.strictness is not an integer from 0 to 4096")
        logits = {"search": math.log(20_000), "evidence": 1, "begin": 0.6, "follow": 3.5, "regain": 6.5}
        calibration["margins"] = {name: round(strictness * logit) for name, logit in logits.items()}
    return description


_STEPS = (_to_version_2,)
