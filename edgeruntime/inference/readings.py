"""Cascades that read something off a finished fit. Their pixels are taken with the fit, and the rest waits until asked.

So a face holds some hundreds of grey levels and no picture, and the caller is free to use the frame's memory again.
"""

from collections.abc import Collection

import numpy as np

from edgeruntime.inference.fit import Fit
from edgeruntime.kernels.protocol import Backend
from edgeruntime.kernels.sampling import Sampling
from edgeruntime.kernels.tables import OCCLUSION_SHIFT, occlusion_steps
from edgeruntime.model.arrays import ModelData, Network
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.outputs import BUILT_IN, EXPRESSIONS, OCCLUSION
from edgeruntime.model.scales import UNIT, UNIT_BITS

_NO_PIXELS = np.zeros(0, np.uint8)
_BITS, _ZERO = np.array(UNIT_BITS, np.int64), np.array(0, np.int64)


class _Network:
    def __init__(self, network: Network) -> None:
        self._hidden, self._output = (
            np.ascontiguousarray(layer[:-1].T, np.int64) for layer in (network.hidden, network.output)
        )
        self._biases = network.hidden[-1].astype(np.int64), network.output[-1].astype(np.int64)

    def __call__(self, departures: np.ndarray) -> np.ndarray:
        units = (self._hidden.dot(departures) >> _BITS) + self._biases[0]
        return (self._output.dot(np.maximum(units, _ZERO)) >> _BITS) + self._biases[1]


class Readings:
    def __init__(self, model: ModelData, backend: Backend, names: Collection[str] | None = None) -> None:
        self._model, sampling = model, Sampling(model, names)
        self._sample = backend.sampler(model, sampling.probes) if sampling.probes else None
        self._readers = {name: (backend.reader(model, name), span) for name, span in sampling.spans.items()}
        networks = {name: model.cascades[name].network for name in self._readers}
        self._networks = {name: _Network(network) for name, network in networks.items() if network}
        # For each output: its name, and the line from its integer to its own units.
        self._lines = {
            name: [
                (own.name, own.scale / UNIT, own.offset * own.scale / UNIT)
                for own in model.outputs
                if own.cascade == name
            ]
            for name in self._readers
        }
        chances = model.cascades[OCCLUSION].chances if OCCLUSION in self._readers else None
        self._chances = None if chances is None else occlusion_steps(chances)
        self.expressions = [own.name for own in model.outputs if own.name in EXPRESSIONS]
        self.attributes = [own.name for own in model.outputs if own.name not in EXPRESSIONS | BUILT_IN]
        self.cascade_of = {output.name: output.cascade for output in model.outputs if output.cascade in self._readers}

    def pixels(self, gray: np.ndarray, state: np.ndarray) -> np.ndarray:
        """uint8: all that the cascades will need of this picture."""
        return self._sample(gray, state) if self._sample else _NO_PIXELS

    def values(self, name: str, pixels: np.ndarray, state: np.ndarray, place: Similarity | None = None) -> np.ndarray:
        """Q12 integers: one for each point, or for each of the cascade's outputs. `place` is the state's, if known."""
        read, span = self._readers[name]
        if name not in self._networks:
            return read(pixels[span])
        aligner, shape = self._model.aligner, state[self._model.layout.shape]
        return read(pixels[span]) + self._networks[name](aligner.departures(shape, place or aligner.place(shape)))

    def named(self, name: str, values: list[int]) -> dict[str, float]:
        """A cascade's outputs in their own units."""
        return {
            own: gain * value + offset for (own, gain, offset), value in zip(self._lines[name], values, strict=True)
        }

    def occlusion(self, pixels: np.ndarray, state: np.ndarray) -> np.ndarray | None:
        """(n,) probabilities, if the model has a cascade for them."""
        if self._chances is None:
            return None
        return self._chances.take(self.values(OCCLUSION, pixels, state) + UNIT // 2 >> OCCLUSION_SHIFT, mode="clip")

    def occlusion_of(self, fit: Fit) -> np.ndarray | None:
        """The same for a fit that has its pixels. It keeps the result, as both its eyes and its face may ask."""
        if fit.occlusion is None and fit.pixels is not None:
            fit.occlusion = self.occlusion(fit.pixels, fit.state)
        return fit.occlusion
