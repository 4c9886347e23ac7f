"""A model as the numpy kernels take it. What a caller may never need is made on first use."""

from functools import cached_property

import numpy as np

from edgeruntime.kernels.numpy_twins.pixels import ProbeTable
from edgeruntime.kernels.numpy_twins.stages import StageTable
from edgeruntime.kernels.numpy_twins.temporal_filter import TemporalFilter
from edgeruntime.kernels.shared.estimators import Estimator, Estimators
from edgeruntime.kernels.shared.face_tables import FaceTables, build_face_tables
from edgeruntime.kernels.shared.track_state import TrackLayout
from edgeruntime.model.arrays import ModelData, Network
from edgeruntime.model.outputs import EYES, FOLLOW, OCCLUSION
from edgeruntime.model.scales import POSE_FINER_BITS, ZONES

Layers = list[tuple[np.ndarray, np.ndarray]]  # a network's weights and biases, int64


def layers_of(network: Network | None, finer: int = 0) -> Layers:
    """For inputs with `finer` bits more than Q12."""
    layers = (network.hidden, network.output) if network else ()
    return [(np.ascontiguousarray(layer[:-1].T, np.int64), layer[-1].astype(np.int64) << finer) for layer in layers]


class EstimatorTable:
    def __init__(self, model: ModelData, estimators: Estimators, estimator: Estimator) -> None:
        assert estimators.probes is not None
        self.stage, self.layers = StageTable(model, estimator.cascade.stages[0]), layers_of(estimator.cascade.network)
        self.pixels, self.both_ways = estimator.pixels, estimator.cascade.both_ways
        self.probes = ProbeTable(estimators.probes.select(estimator.pixels), model.scheme.points)
        self.mirror, self.signs = estimator.mirror[0].astype(np.intp), estimator.mirror[1].astype(np.int32)
        self.outputs = slice(estimator.first_output, estimator.first_output + len(self.signs))


class Tables:
    def __init__(self, model: ModelData, estimators: Estimators) -> None:
        self.model, self._estimators, self.track = model, estimators, TrackLayout(model.layout)
        self.curve, self.mean_shape = model.curve.astype(np.intp), model.mean_shape.astype(np.int64)
        self.levels = 1 if model.smoothing is None else len(model.smoothing)
        self.zone_members = (model.zones == np.arange(ZONES)[:, None]).astype(np.int32)
        self.zone_sizes = np.maximum(self.zone_members.sum(axis=1), 1).astype(np.int32)
        self.main_stages = [StageTable(model, stage) for stage in model.stages]
        if (follow := model.cascades.get(FOLLOW)) and follow.carry is not None:
            self.follow_stages = [StageTable(model, stage) for stage in follow.stages]
            self.carry = follow.carry.astype(np.int64)
        self.estimators = [EstimatorTable(model, estimators, estimator) for estimator in estimators.all]
        self.eyes, self.occlusion = estimators.index(EYES), estimators.index(OCCLUSION)
        self.lids, self.pose_layers = estimators.lid_table().T.tolist(), layers_of(model.pose, POSE_FINER_BITS)
        self.filter = TemporalFilter(model)

    @cached_property
    def face_probes(self) -> ProbeTable:
        assert self._estimators.probes is not None
        return ProbeTable(self._estimators.probes.select(slice(self._estimators.face_pixels)), self.model.scheme.points)

    @cached_property
    def face(self) -> FaceTables:
        return build_face_tables(self.model, self._estimators)
