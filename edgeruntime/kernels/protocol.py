"""What a backend provides. The numpy one is the reference, and the numba one equals it to the bit."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from edgeruntime.kernels.atlas import Strip
from edgeruntime.kernels.fields import Form, Gauges
from edgeruntime.kernels.record import Pace
from edgeruntime.kernels.report import Report
from edgeruntime.kernels.tables import Tables
from edgeruntime.model.arrays import Detector, ModelData, Probes
from edgeruntime.model.geometry import Similarity

Step = tuple[np.ndarray, np.ndarray, Report]  # a new record, the pixels for the reading cascades, and its report


class Runner(Protocol):
    """Runs one cascade. `image` is uint8, with any smoothing levels stacked from top to bottom."""

    def run(self, image: np.ndarray, start: Similarity) -> np.ndarray:
        """The end state of a fit that begins with the mean shape at `start`."""


class Stepper(Protocol):
    """One frame's work on tracked faces."""

    def follow(self, gray: np.ndarray, last: np.ndarray, shift: complex, pace: Pace) -> Step:
        """Fit one with the `follow` cascade, from its last record moved by Q16 pixels."""

    def follow_all(self, gray: np.ndarray, leads: Sequence[tuple[np.ndarray, complex]], pace: Pace) -> list[Step]:
        """The same for each last record and shift."""

    def settle(self, gray: np.ndarray, state: np.ndarray, last: np.ndarray | None, pace: Pace) -> Step:
        """The same for a fit that the main cascade has made."""


class Describer(Protocol):
    """Works out a fitted face's numbers, and writes them into a form."""

    def __call__(
        self,
        form: Form,
        state: np.ndarray,
        shape: np.ndarray,
        pixels: np.ndarray,
        place: Similarity,
        view: tuple[int, int, float],
        tables: Tables | None,
    ) -> str | None:
        """None, for a few faces in a thousand, if the text might not be that of the face's own fields.

        `shape` is the (2n,) int32 one that the face reports, Q16. `view` is the frame's height, width and degrees.
        """


class Backend(Protocol):
    name: str

    def runner(self, model: ModelData) -> Runner:
        """For the model's `stages`."""

    def sampler(self, model: ModelData, probes: Probes) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """From a frame and a state to the (P,) uint8 pixels at these probes."""

    def reader(self, model: ModelData, name: str) -> Callable[[np.ndarray], np.ndarray]:
        """From a reading cascade's own span of such pixels to its int32 results, both ways added."""

    def stepper(self, model: ModelData) -> Stepper: ...

    def describer(self, model: ModelData, gauges: Gauges) -> Describer | None: ...

    def smooth(self, crop: np.ndarray, kernels: np.ndarray) -> np.ndarray:
        """Blur an (S, S) uint8 crop with each separable Q8 kernel, repeating its edges. Returns (levels * S, S)."""

    def read_out(self, state: np.ndarray, height: int, width: int, tables: Tables) -> np.ndarray:
        """(4, n) x, y and sigma in pixels, and occlusion. A point outside the frame is hidden."""

    def read_sigma(self, state: np.ndarray, tables: Tables) -> np.ndarray:
        """(n,) its sigma alone."""

    def fill_strip(self, gray: np.ndarray, curve: np.ndarray, strip: Strip, atlas: np.ndarray) -> None:
        """Write a strip into the atlas. Each pixel is the mean of four spread over its square, through `curve`."""

    def changed_windows(self, atlas: np.ndarray, glance: np.ndarray, homes: np.ndarray) -> np.ndarray:
        """The indices of the `homes` whose cells differ from an earlier `glance`, which becomes this atlas's."""

    def lay_out(self, detector: Detector, stride: int) -> Any:
        """The detector's trees as `scan` takes them, for an atlas with this row stride."""

    def scan(
        self, atlas: np.ndarray, origins: np.ndarray, sizes: np.ndarray, trees: Any, floors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the windows that reach all (T,) int32 `floors`, and their Q8 scores. `atlas` is flat uint8."""
