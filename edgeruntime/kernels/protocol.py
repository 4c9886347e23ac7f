"""What a backend provides. The numpy one is the reference, and the numba and native ones equal it to the bit.

Every kernel is called the same way. It takes arrays and plain numbers: first its tables and scratch, if it has any,
then its inputs, and last the arrays that it fills. It returns nothing, or a count. The caller owns all of those, and
a compiled kernel allocates nothing. Every array but an image must be contiguous, writable and of the stated type. The
native library checks that, and both compiled backends check the arrays' sizes.
"""

from typing import Any, Protocol

import numpy as np

from edgeruntime.kernels.shared.atlas import DetectorHeap
from edgeruntime.kernels.shared.estimators import Estimators
from edgeruntime.model.arrays import ModelData, Spotter

Array = np.ndarray


class Backend(Protocol):
    name: str

    def model_tables(self, model: ModelData, estimators: Estimators) -> Any:
        """The `tables` of the next five kernels. Threads may share them, but each needs its own `new_scratch`."""

    def fit(
        self, tables: Any, scratch: Array, image: Array, x: int, y: int, cos: int, sin: int,
        departures: Array, first_stage: int, state: Array,
    ) -> None:  # fmt: skip
        """Run the main cascade from a stage on. It begins at this similarity, with (2n,) int64 departures.

        Blurred levels are stacked down the image.
        """

    def sample(self, tables: Any, scratch: Array, image: Array, state: Array, pixels: Array) -> None:
        """Fill uint8 `pixels` with those that a face keeps for its estimators."""

    def estimate(self, tables: Any, scratch: Array, estimator: int, image: Array, state: Array, values: Array) -> None:
        """Fill int64 `values` with an estimator's, Q12."""

    def step(
        self, tables: Any, scratch: Array, image: Array, last: Array, follows: int, across: int, down: int,
        drift: int, eagerness: int, flow: int, trend: int, rests: int, track: Array, pixels: Array,
    ) -> None:  # fmt: skip
        """One frame's work on a tracked face: make its `track` state from the `last`, and `sample` its pixels.

        If it `follows`, the follow cascade makes the fit, from the last one moved `across` and `down` by Q16 pixels.
        Otherwise the fit is in `track` already. Then its points are filtered, by five of the `Rates`.
        In a frame in which the trees rest, `pixels` are left as they are, and the last frame's still hold.
        """

    def describe(
        self, tables: Any, scratch: Array, parts: int, fit: int, state: Array, pixels: Array,
        height: int, width: int, field_of_view: float, keep: int, before: Array, face: Array,
    ) -> None:  # fmt: skip
        """Fill these parts of a face vector. `fit` says which cascade made the state.

        Estimators' outputs `keep` up to this Q12 share of those in the face vector of the frame `before`.
        """

    def write_text(self, template: Array, slots: Array, face: Array, text: Array) -> int:
        """Put `template % face[slots]` into `text`, and return its length. Both are uint8, and `slots` is int32.

        The blanks are `%.1f` to `%.3f`. `text` has room for the template and LONGEST_TEXT bytes for each.
        """

    def blur(self, scratch: Array, padded: Array, taps: Array, blurred: Array) -> None:
        """Fill (levels * S, S) `blurred` from a uint8 square with margins, by each separable int32 Q8 row of `taps`.

        `scratch` is (2, len(padded)) int32.
        """

    def fill_strip(
        self, curve: Array, image: Array,
        octave: int, top: int, left: int, rows: int, columns: int, atlas_row: int, atlas: Array,
    ) -> None:  # fmt: skip
        """Write a `Strip` into the atlas. Each pixel is the mean of four spread over its square, through `curve`."""

    def changed_windows(self, scratch: Array, atlas: Array, homes: Array, thumbnail: Array, changed: Array) -> int:
        """Put the indices of the `homes` whose cells differ from an earlier thumbnail into `changed`, both int32.

        The thumbnail becomes this atlas's. `scratch` is uint8, one for each cell and a row of cells more.
        """

    def detector_tables(self, heap: DetectorHeap) -> Any:
        """The `tables` of `scan`."""

    def scan(
        self, tables: Any, scratch: Array, floors: Array, atlas: Array, origins: Array, sizes: Array,
        windows: Array, scores: Array,
    ) -> int:  # fmt: skip
        """Put the indices of the windows that reach all (T,) `floors` into `windows`, and their Q8 `scores`, all int32.

        `atlas` is flat, and `scratch` is int32 of shape SCAN_SCRATCH.
        """

    def spotter_tables(self, spotter: Spotter) -> Any:
        """The `tables` of `spot`."""

    def spot(
        self, tables: Any, scratch: Array, image: Array, x: int, y: int, cos: int, sin: int, outputs: Array
    ) -> None:
        """Fill int32 `outputs` with the spotter's, Q12, for the window at this similarity.

        `scratch` is a `spotter_scratch`.
        """
