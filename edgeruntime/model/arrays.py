"""A model as plain integer arrays. Scales are in `scales`; docs/format.md gives the arithmetic."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgeruntime.model.geometry import Aligner
from edgeruntime.model.outputs import Output
from edgeruntime.model.scales import FULL_WEIGHT, UNIT
from edgeruntime.model.scheme import Scheme
from edgeruntime.model.state import Layout

DEFAULT_STARTS = 5


@dataclass(frozen=True, eq=False)
class Probes:
    """Where a stage reads pixels: at `a + blend * (b - a) + similarity * offset`, on a smoothing level."""

    anchors: np.ndarray  # (P, 2) the landmarks a and b
    blends: np.ndarray  # (P,) Q12
    offsets: np.ndarray  # (P, 2) face units, Q12
    levels: np.ndarray  # (P,)

    def __len__(self) -> int:
        return len(self.anchors)

    def select(self, chosen: np.ndarray | slice) -> "Probes":
        return Probes(self.anchors[chosen], self.blends[chosen], self.offsets[chosen], self.levels[chosen])


def join_probes(parts: Sequence[Probes]) -> Probes:
    return Probes(*(np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])))


@dataclass(frozen=True, eq=False)
class Stage:
    """T trees or ferns of depth d. Each picks a leaf of R coefficients; their weighted sum, times `basis`, is added."""

    kind: str  # "trees" or "ferns"
    target: str  # the part of the state that it adds to or, in a cascade that reads, "occlusion" or "outputs"
    probes: Probes
    pairs: np.ndarray  # (T, tests, 2) probes; a tree has 2**d - 1 tests, breadth first, and a fern has d
    thresholds: np.ndarray  # (T, tests) a test passes when first - second > threshold
    leaves: np.ndarray  # (T, 2**d, R) int8
    basis: np.ndarray  # (R, width of the target) int16
    shift: int  # brings coefficients times basis to Q12
    variances: np.ndarray | None = None  # (T, 2**d) Q6: the leaf's share of the predictive variance; trees only
    weight_shift: int = 0  # brings a leaf times its Q6 weight, which is one less its variance, back into int8
    zones: np.ndarray | None = None  # (T,) the zone that each fern looks at
    votes: int = 1  # consecutive ferns that share one step, weighted by the visibility of their zones
    clustered: bool = False  # the ferns form one equal run for each cluster, which moves that cluster's points alone
    measures_light: bool = False  # set the face's tone table anew from this stage's probes

    @property
    def depth(self) -> int:
        return self.leaves.shape[1].bit_length() - 1

    @property
    def weighted_leaves(self) -> np.ndarray:
        """(T, 2**d, R) int16: a tree's leaves as they are summed."""
        if self.variances is None:
            return self.leaves.astype(np.int16)
        weights = FULL_WEIGHT - self.variances.astype(np.int16)
        return self.leaves * weights[..., None] + (1 << self.weight_shift >> 1) >> self.weight_shift

    @property
    def moves_points(self) -> bool:
        return self.target.startswith("shape")


@dataclass(frozen=True, eq=False)
class Detector:
    """A soft cascade of T depth-d trees over a square window about as wide as a face."""

    curve: np.ndarray  # (256,) tone curve; logarithmic, so that differences do not depend on brightness
    pairs: np.ndarray  # (T, 2**d - 1, 2) cells of the window's grid, row by row
    thresholds: np.ndarray  # (T, 2**d - 1)
    scores: np.ndarray  # (T, 2**d) Q8
    floors: np.ndarray  # (T,) Q8: a window whose running score falls below is rejected
    min_score: int  # Q8: the least summed score of overlapping windows that is worth a landmark fit
    placement: np.ndarray  # (3,) Q12: like the model's, for a window as the box
    quick_floors: np.ndarray | None = None  # (T,) Q8: higher ones, for a quick look that may miss a hard face


@dataclass(frozen=True, eq=False)
class Convolution:
    """Square and without padding. One as wide as its input is a dense layer."""

    weights: np.ndarray  # (outputs, width * width, inputs) int8
    biases: np.ndarray  # (outputs,)
    gains: np.ndarray  # (outputs,) Q16: from a sum and its bias to an activation or, in the last layer, to Q12
    stride: int

    @property
    def width(self) -> int:
        return math.isqrt(self.weights.shape[1])


@dataclass(frozen=True, eq=False)
class Spotter:
    """A small convolutional network that looks at a window.

    It gives the logit that a face is there, four numbers that set the window straight, and a weight for each of `axes`.
    """

    curve: np.ndarray  # (256,) tone curve
    layers: tuple[Convolution, ...]
    axes: np.ndarray | None = None  # (K, 2n) Q12 departures from the mean shape; None if it knows only other points
    first_stage: int = 0  # of the main cascade, for a fit that begins at that shape

    @property
    def side(self) -> int:
        """Of its input, which the layers bring down to one pixel."""
        return functools.reduce(lambda side, layer: (side - 1) * layer.stride + layer.width, self.layers[::-1], 1)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Turns the end state of a fit into probabilities and pixels."""

    occlusion: np.ndarray  # (65,) Q12 probability at states from -0.5 to 1.5, in steps of 1/32
    sigma_offsets: np.ndarray  # (n,) Q12, added to log sigma
    sigma_gains: np.ndarray  # (2,) Q12: log sigma for each unit of the sigma state, and of the mean leaf variance
    confidence: np.ndarray  # (2, 2) Q12: gain and offset of the "is a face" and "fits well" logits
    usual_scatter: int = UNIT // 100  # Q12 face units, along x plus along y: how far a point's starts usually differ
    scatter_gain: int = 12  # from more scatter than that to log sigma


@dataclass(frozen=True, eq=False)
class Network:
    """From a shape's departures from the mean shape to W numbers. Each layer's last row is its bias."""

    hidden: np.ndarray  # (2n + 1, H) Q12, into rectifiers
    output: np.ndarray  # (H + 1, W) Q12


@dataclass(frozen=True, eq=False)
class Cascade:
    """Stages beside a model's main ones. They begin from a finished fit: the last frame's, or this one's."""

    stages: tuple[Stage, ...]
    calibration: Calibration | None = None
    carry: np.ndarray | None = None  # (K, 2n) Q12: following begins from carry' * carry * the last shape's departures
    both_ways: bool = False  # it reads the mirrored picture too, and the two results are added
    network: Network | None = None  # what the shape alone says of the outputs; the trees add to it
    chances: np.ndarray | None = None  # (65,) for occlusion, like a calibration's


@dataclass(frozen=True, eq=False)
class ModelData:
    """Everything in a model file."""

    scheme: Scheme
    mean_shape: np.ndarray  # (2, n) face units, Q12, centred on zero
    placement: np.ndarray  # (3,) Q12: the mean shape's x, y from a box's centre and its width, in box sizes
    curve: np.ndarray  # (256,) tone curve, applied before the gain
    contrast: int  # the mean absolute deviation that a face's pixels are scaled to; 0 leaves them alone
    stages: tuple[Stage, ...]  # the main cascade; those that move points come before the final read-out
    clusters: np.ndarray  # (n,) each landmark's cluster
    zones: np.ndarray  # (n,) each landmark's cell in a 3 x 3 grid over the face
    starts: int = DEFAULT_STARTS  # how many a fit takes unless the caller says
    zero_outside: bool = False  # probes outside the image read 0 instead of the nearest pixel
    box_frame: bool = False  # updates are turned and scaled like the start, not like the current shape
    smoothing: np.ndarray | None = None  # (levels, taps) Q8 kernels; None reads the frame directly
    detector: Detector | None = None
    spotter: Spotter | None = None  # judges the detector's candidates; without it the read-out does
    threshold: int = 0  # Q12: a candidate is a face when its logit and the logarithm of its score reach this together
    calibration: Calibration | None = None  # None: no confidence, sigma or occlusion
    cascades: dict[str, Cascade] = field(default_factory=dict)
    outputs: tuple[Output, ...] = ()
    shape_3d: np.ndarray | None = None  # (3, n) face units, Q12: x right, y down, z away from the camera
    pose: Network | None = None  # yaw, pitch and the roll beyond the shape's own, in degrees; or else by `shape_3d`
    portrait: np.ndarray | None = None  # (side, side) the average face; a face unit is half the side
    reported: np.ndarray | None = None  # the landmarks that a face gives, in order; None is all
    metadata: dict[str, Any] = field(default_factory=dict)  # licence, recipe and the like; not interpreted

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout(self.scheme.points, self.scheme.mirror)

    @functools.cached_property
    def aligner(self) -> Aligner:
        return Aligner(self.mean_shape)

    @functools.cached_property
    def window_placement(self) -> tuple[int, ...]:
        """Like `placement`, in one of the detector's windows."""
        return tuple(self.detector.placement.tolist()) if self.detector else (0, 0, UNIT)

    @property
    def all_stages(self) -> list[Stage]:
        """Of every cascade."""
        return [*self.stages, *(stage for cascade in self.cascades.values() for stage in cascade.stages)]

    def with_stages(self, change: Callable[["ModelData"], tuple[Stage, ...]]) -> "ModelData":
        """With other stages in every cascade. `change` gets the model running each in turn."""
        cascades = {
            name: dataclasses.replace(own, stages=change(self.running(name))) for name, own in self.cascades.items()
        }
        return dataclasses.replace(self, stages=change(self), cascades=cascades)

    def running(self, name: str) -> "ModelData":
        """This model with a named cascade in the place of its main one."""
        cascade = self.cascades[name]
        return dataclasses.replace(self, stages=cascade.stages, calibration=cascade.calibration)

    @property
    def variance_scale(self) -> float:
        """Turns a state's summed leaf variance into the mean over the leaves that the fit passed through."""
        trees = sum(len(stage.leaves) for stage in self.stages if stage.variances is not None)
        return 1 / (FULL_WEIGHT * max(trees, 1))

    @property
    def mean_points(self) -> np.ndarray:
        """A new (n,) complex array: the mean shape as x + iy, in face units."""
        return (self.mean_shape[0] + 1j * self.mean_shape[1]) / UNIT

    def groups(self, stage: Stage) -> int:
        """How many separate sums of leaves a stage has: one for each cluster, or one in all."""
        return int(self.clusters.max()) + 1 if stage.clustered else 1

    @property
    def reported_scheme(self) -> Scheme:
        return self.scheme if self.reported is None else self.scheme.restricted(self.reported.tolist())

    @property
    def readout_stage(self) -> int:
        """The first stage after the points have stopped moving."""
        return max((index + 1 for index, stage in enumerate(self.stages) if stage.moves_points), default=0)
