"""What a model says about the terms of its parts."""

from edgeruntime.model.arrays import ModelData


def borrowed_detector_note(packaged: ModelData) -> dict[str, str]:
    return {"origin": "borrowed from fernmark's packaged model", "license": packaged.metadata["license"]}
