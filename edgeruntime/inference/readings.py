"""Cascades that read something off a finished fit. Their pixels are taken with the fit, and the rest waits until asked.

So a face holds some hundreds of grey levels and no picture, and the caller is free to use the frame's memory again.
"""

from collections.abc import Collection

import numpy as np

from edgeruntime.kernels.protocol import Backend
from edgeruntime.kernels.sampling import Sampling
from edgeruntime.kernels.tables import OCCLUSION_SHIFT, occlusion_steps
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.outputs import OCCLUSION
from edgeruntime.model.scales import UNIT, UNIT_BITS

_NO_PIXELS = np.zeros(0, np.uint8)
_ONE = np.array([UNIT], np.int64)


class Readings:
    def __init__(self, model: ModelData, backend: Backend, names: Collection[str] | None = None) -> None:
        self._model, sampling = model, Sampling(model, names)
        self._sample = backend.sampler(model, sampling.probes) if sampling.probes else None
        self._readers = {name: (backend.reader(model, name), span) for name, span in sampling.spans.items()}
        self._outputs = {name: [own for own in model.outputs if own.cascade == name] for name in self._readers}
        self._networks = {
            name: (
                np.ascontiguousarray(own.network.hidden.T, np.int64),
                np.ascontiguousarray(own.network.output.T, np.int64),
            )
            for name, own in model.cascades.items()
            if own.network
        }
        chances = model.cascades[OCCLUSION].chances if OCCLUSION in self._readers else None
        self._chances = None if chances is None else occlusion_steps(chances)
        self.cascade_of = {output.name: output.cascade for output in model.outputs if output.cascade in self._readers}

    def pixels(self, gray: np.ndarray, state: np.ndarray) -> np.ndarray:
        """uint8: all that the cascades will need of this picture."""
        return self._sample(gray, state) if self._sample else _NO_PIXELS

    def values(self, name: str, pixels: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Q12 integers: one for each point, or for each of the cascade's outputs."""
        read, span = self._readers[name]
        if name not in self._networks:
            return read(pixels[span])
        aligner, shape, (hidden, output) = self._model.aligner, state[self._model.layout.shape], self._networks[name]
        units = hidden.dot(np.concatenate([aligner.departures(shape, aligner.place(shape)), _ONE])) >> UNIT_BITS
        return read(pixels[span]) + (output.dot(np.concatenate([np.maximum(units, 0), _ONE])) >> UNIT_BITS)

    def named(self, name: str, values: list[int]) -> dict[str, float]:
        """A cascade's outputs in their own units."""
        return {
            own.name: (value + own.offset) * own.scale / UNIT
            for own, value in zip(self._outputs[name], values, strict=True)
        }

    def occlusion(self, pixels: np.ndarray, state: np.ndarray) -> np.ndarray | None:
        """(n,) probabilities, if the model has a cascade for them."""
        if self._chances is None:
            return None
        return self._chances.take(self.values(OCCLUSION, pixels, state) + UNIT // 2 >> OCCLUSION_SHIFT, mode="clip")
