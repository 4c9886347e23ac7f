"""Reading and writing models: which fields go to the metadata, and which to named arrays."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from edgeruntime.errors import ModelFormatError
from edgeruntime.files import write_atomically
from edgeruntime.model import container
from edgeruntime.model.arrays import Calibration, Detector, ModelData, Probes, Stage
from edgeruntime.model.scheme import Scheme
from edgeruntime.model.validation import validate

DEFAULT_MODEL = Path(__file__).with_name("default.fmk")

_PARTS: dict[str, type] = {"scheme": Scheme, "detector": Detector, "calibration": Calibration, "probes": Probes}


def read_model(path: str | os.PathLike[str] = DEFAULT_MODEL) -> ModelData:
    """Read and check a .fmk file. Raises ModelFormatError for bad content and OSError when it cannot be read."""
    with open(path, "rb") as file:
        content = file.read(container.MAX_FILE_BYTES + 1)
    try:
        return from_bytes(content)
    except ModelFormatError as error:
        raise ModelFormatError(f"{os.fspath(path)}: {error}") from None


def write_model(model: ModelData, path: str | os.PathLike[str]) -> None:
    write_atomically(path, to_bytes(model))


def to_bytes(model: ModelData) -> bytes:
    validate(model)
    return container.pack(*flatten(model))


def from_bytes(content: bytes) -> ModelData:
    return assemble(*container.unpack(content))


def flatten(model: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Split a model, or a part of one, into JSON values and arrays named like `stages.3.probes.anchors`."""
    arrays: dict[str, np.ndarray] = {}

    def describe(part: Any, prefix: str) -> dict[str, Any]:
        description: dict[str, Any] = {}
        for field in dataclasses.fields(part):
            name, value = field.name, getattr(part, field.name)
            if isinstance(value, np.ndarray):
                arrays[prefix + name] = value
            elif name == "stages":
                description[name] = [describe(stage, f"stages.{index}.") for index, stage in enumerate(value)]
            elif dataclasses.is_dataclass(value):
                description[name] = describe(value, f"{prefix}{name}.")
            elif value is not None:
                description[name] = value
        return description

    return describe(model, ""), arrays


def assemble(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> ModelData:
    """The inverse of `flatten`, with every check."""
    model: ModelData = unflatten(ModelData, description, arrays)
    validate(model)
    return model


def unflatten(whole: type, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
    """The inverse of `flatten`. It checks which fields are there, but not their values."""
    unused = dict(arrays)

    def build(kind: type, values: Any, prefix: str) -> Any:
        if not isinstance(values, dict):
            raise ModelFormatError(f"{prefix.rstrip('.')} is not a JSON object")
        fields = {field.name: field for field in dataclasses.fields(kind)}
        if unknown := sorted(values.keys() - fields.keys()):
            raise ModelFormatError(f"unknown field {prefix + unknown[0]!r}")
        arguments: dict[str, Any] = {}
        for name, field in fields.items():
            if name not in values:
                if "ndarray" in str(field.type) and prefix + name in unused:
                    arguments[name] = unused.pop(prefix + name)
                elif field.default is field.default_factory is dataclasses.MISSING:
                    raise ModelFormatError(f"{prefix}{name} is missing")
            elif name in _PARTS:
                arguments[name] = build(_PARTS[name], values[name], f"{prefix}{name}.")
            elif name == "stages" and isinstance(values[name], list):
                arguments[name] = tuple(build(Stage, stage, f"stages.{i}.") for i, stage in enumerate(values[name]))
            else:
                arguments[name] = _frozen(values[name])
        return kind(**arguments)

    built = build(whole, description, "")
    if unused:
        raise ModelFormatError(f"unknown array {next(iter(unused))!r}")
    return built


def _frozen(value: Any) -> Any:
    """Lists, and lists of lists, as tuples."""
    if not isinstance(value, list):
        return value
    return tuple(tuple(item) if isinstance(item, list) else item for item in value)
