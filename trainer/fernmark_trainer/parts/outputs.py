"""What the parts that give named outputs share."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeruntime.model.arrays import Cascade, ModelData
from edgeruntime.model.outputs import Output
from edgeruntime.model.scales import UNIT
from fernmark_trainer.datasets.attributes import mirror_of


class Scaling(NamedTuple):
    """Between what trees learn, each of about unit spread, and a cascade's outputs."""

    names: list[str]  # of what is learned
    means: np.ndarray
    spreads: np.ndarray
    both_ways: bool

    @classmethod
    def of(cls, names: list[str], targets: np.ndarray, both_ways: bool) -> "Scaling":
        """For (N, names) `targets`. Mirroring makes an output's mean and spread those of its partner."""
        known = np.ma.masked_invalid(targets)
        means, spreads = known.mean(axis=0).filled(0), known.std(axis=0).filled(0) + 1e-4
        for index, name in enumerate(names):
            other, sign = mirror_of(name)
            if both_ways and other in names[: index + 1]:
                means[index] = 0 if other == name and sign < 0 else sign * means[names.index(other)]
                spreads[index] = spreads[names.index(other)]
        return cls(names, means, spreads, both_ways)

    def standard(self, targets: np.ndarray) -> np.ndarray:
        return ((targets - self.means) / self.spreads).astype(np.float32)

    def outputs(self, cascade: str) -> tuple[Output, ...]:
        """Those that are learned, and then the partners that only the mirrored picture gives."""
        own, partners = [], []
        for name, mean, spread in zip(self.names, self.means, self.spreads, strict=True):
            scale, (other, sign) = _scale(mean, spread), mirror_of(name) if self.both_ways else (name, 1)
            own.append(Output(name, cascade, other, sign, round(UNIT * mean / scale), scale))
            if other not in self.names:
                partners.append(Output(other, cascade, name, sign, round(UNIT * sign * mean / scale), scale))
        return (*own, *partners)

    def basis(self) -> np.ndarray:
        """(names, outputs). What is read both ways gets half from each."""
        outputs = self.outputs("")
        twice = [self.both_ways and output.mirror in self.names for output in outputs[: len(self.names)]]
        scales = np.array([output.scale for output in outputs[: len(self.names)]])
        return np.eye(len(self.names), len(outputs)) * (self.spreads / scales / np.where(twice, 2, 1))[:, None]


def _scale(mean: float, spread: float) -> int:
    return max(1, math.ceil(2 * spread), math.ceil(abs(mean) / 32))


def with_outputs(model: ModelData, name: str, cascade: Cascade | None, outputs: Sequence[Output]) -> ModelData:
    """The model with this cascade and its outputs in the place of any that it had by that name."""
    cascades = {other: own for other, own in model.cascades.items() if other != name}
    kept = [output for output in model.outputs if output.cascade != name]
    return dataclasses.replace(
        model, cascades=cascades | ({name: cascade} if cascade else {}), outputs=(*kept, *outputs)
    )
