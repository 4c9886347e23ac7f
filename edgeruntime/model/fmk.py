"""Reading and writing .fmk files."""

import os
from pathlib import Path

from edgeruntime.errors import ModelFormatError
from edgeruntime.files import write_atomically
from edgeruntime.model import container
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.schema import flatten, unflatten
from edgeruntime.model.upgrades import upgraded
from edgeruntime.model.validation import validate

DEFAULT_MODEL = Path(__file__).with_name("default.fmk")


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
    version, description, arrays = container.unpack(content)
    model: ModelData = unflatten(upgraded(version, description), arrays)
    validate(model)
    return model
