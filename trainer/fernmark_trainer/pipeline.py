"""Training from end to end: survey, pictures, detector, cascade, read-out and calibration."""

import dataclasses
import functools
import hashlib
import os
from typing import Any, NamedTuple

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from edgeruntime import FernmarkError, Model, __version__
from edgeruntime.inference.fitter import Fitter
from edgeruntime.inference.model import data_of
from edgeruntime.kernels.backend_numba import NumbaBackend
from edgeruntime.model import schema
from edgeruntime.model.arrays import Detector, ModelData, Stage
from edgeruntime.model.fmk import from_bytes, read_model, to_bytes
from edgeruntime.model.scales import UNIT
from fernmark_trainer import cascade, placement, shapes
from fernmark_trainer.augmentation.canvases import Canvases, Renderer
from fernmark_trainer.augmentation.materials import collect_materials
from fernmark_trainer.augmentation.non_faces import render_non_faces
from fernmark_trainer.borrowing import borrowed_detector, borrowed_detector_note
from fernmark_trainer.calibration import Fits, calibrate, provisional
from fernmark_trainer.checkpoints import Checkpoints
from fernmark_trainer.config import TrainingConfig
from fernmark_trainer.datasets import Dataset
from fernmark_trainer.detection.boosting import learn_detector, tightened
from fernmark_trainer.learning.clusters import cluster_landmarks
from fernmark_trainer.learning.probes import smoothing_kernels
from fernmark_trainer.learning.readout import learn_readout
from fernmark_trainer.learning.samples import Samples, random_starts
from fernmark_trainer.plan import plan_stages
from fernmark_trainer.progress import Progress, log
from fernmark_trainer.quantise import READOUT_BITS, quantise_stage
from fernmark_trainer.streams import Stream
from fernmark_trainer.survey import check_negatives, survey

_GAMMA, _CONTRAST = 0.7, 40
_MOST_COPIES = 200  # of one face; more would only take longer
_CALIBRATION_PICTURES = 3000


class Trained(NamedTuple):
    model: ModelData
    float_model: ModelData  # the same, with its stages as they were before quantisation


def run(dataset: Dataset, config: TrainingConfig, checkpoints: Checkpoints | None = None) -> Trained:
    # Our own threads use the cores. One thread in the libraries also keeps their sums in one order.
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            return _Training(dataset, config, checkpoints or Checkpoints()).run()
    finally:
        cv2.setNumThreads(threads)


class _Training:
    def __init__(self, dataset: Dataset, config: TrainingConfig, checkpoints: Checkpoints) -> None:
        self.config, self.checkpoints = config, checkpoints
        negatives, negatives_digest = check_negatives(config.negatives)
        self.survey = survey(dataset, config.validation, config.seed)
        essence = (__version__, config.describe(), self.survey.digest, negatives_digest)
        checkpoints.begin(hashlib.sha256(repr(essence).encode()).hexdigest())
        self.validation_negatives = negatives[::10]
        self.negatives = [path for index, path in enumerate(negatives) if index % 10] or negatives
        self.renderer = Renderer(
            self.survey,
            collect_materials(self.survey, self.negatives, config.seed),
            smoothing_kernels() if config.smoothing else None,
        )
        self.faces = len(self.survey.training)
        self.pictures = min(config.pictures, _MOST_COPIES * self.faces)
        _check_memory(self.pictures * (self.renderer.levels * self.renderer.side**2 + 4000 * config.starts))
        self.plans = plan_stages(config)
        log.info(
            "%d training and %d validation faces of %d points",
            self.faces,
            len(self.survey.validation),
            dataset.scheme.points,
        )
        if self.pictures < self.faces:
            log.warning("the recipe's %d pictures use only that many of the faces: raise `pictures`", self.pictures)
        self.progress = Progress(self._expected_seconds())
        self._skip_kept_work()
        self.packaged = functools.cache(lambda: Model(read_model()))

    def run(self) -> Trained:
        config = self.config
        model = self._bare_model()
        canvases = self.renderer.empty(self.pictures)
        self._render(self.survey.training, canvases, Stream.TRAINING_PICTURES, "drawing altered copies", balance=1)
        model = dataclasses.replace(model, detector=self._detector(canvases))
        model, floats = self._learn_cascade(model, canvases)
        floats.append(
            self.checkpoints.get("read-out", schema.STAGE, functools.partial(self._learn_readout, model, canvases))
        )
        model = dataclasses.replace(
            model, stages=(*model.stages, quantise_stage(floats[-1], max(config.bits, READOUT_BITS)))
        )
        del canvases
        model = dataclasses.replace(self._calibrated(model), metadata=self._metadata(model))
        if self.negatives and model.detector:
            model = dataclasses.replace(model, detector=tightened(model.detector))
        model = from_bytes(to_bytes(model))  # so that it behaves exactly as its file will
        return Trained(model, dataclasses.replace(model, stages=tuple(floats)))

    def _expected_seconds(self) -> dict[str, float]:
        """Rough costs on a two-core desktop; only their proportions matter."""
        config, fits = self.config, self.pictures * self.config.starts / 1e5
        drawing = self.pictures * (0.0025 if config.smoothing else 0.0015)
        tree = 0.016 * min(fits, config.tree_samples / 1e5) + 0.002 * fits
        clustered = max(config.fern_stages - config.whole_face_stages, 0)
        steps = config.fern_steps * (4 * (config.fern_stages - clustered) + clustered * (config.clusters or 5))
        return {
            "drawing altered copies": drawing,
            "detector": config.detector_trees * self.pictures * 7e-6 * bool(self.negatives),
            "stages": len(self.plans) * fits / 2
            + config.gprt_stages * config.forests * config.trees * tree
            + steps * config.votes * 0.002 * fits,
            "read-out": 1.8 * drawing + config.readout_forests * 15 * tree + len(self.plans) * fits / 3,
        }

    def _bare_model(self) -> ModelData:
        found = self.survey
        depths = (
            None
            if found.depths is None
            else np.vstack([shapes.as_rows(found.mean), found.depths - found.depths.mean()])
        )
        return ModelData(
            found.scheme,
            _fixed(shapes.as_rows(found.mean)),
            placement.box_placement(found, self.packaged),
            curve=np.rint((np.arange(256) / 255) ** _GAMMA * 4095).astype(np.int16),
            contrast=_CONTRAST,
            stages=(),
            clusters=np.zeros(found.scheme.points, np.int8),
            zones=shapes.grid_zones(found.mean, found.mean),
            smoothing=smoothing_kernels() if self.config.smoothing else None,
            shape_3d=None if depths is None else _fixed(depths),
            portrait=found.portrait,
        )

    def _render(self, faces: np.ndarray, canvases: Canvases, stream: Stream, task: str = "", **mix: float) -> None:
        share = (0.4 if task == "read-out" else 1) / len(canvases.truth)
        advance = (lambda count: self.progress.advance(task, count * share)) if task else (lambda count: None)
        self.renderer.render(faces, canvases, stream.key(self.config.seed), advance, **mix)

    def _samples(
        self, model: ModelData, canvases: Canvases, starts: int, stream: Stream, looseness: float = 1
    ) -> Samples:
        """Fits that have run the model's stages so far."""
        looseness *= float(np.clip(UNIT / model.placement[2], 1, 2))  # a box errs by its own size, not by the shape's
        rng = stream.generator(self.config.seed)
        samples = Samples(model, canvases, *random_starts(starts * len(canvases.truth), rng, looseness))
        for stage in model.stages:
            samples.advance(stage)
        return samples

    def _skip_kept_work(self) -> None:
        shares = [(name, name, 1.0) for name in ("detector", "read-out")]
        for name, task, share in shares + [
            (f"stage-{plan.index}", "stages", 1 / len(self.plans)) for plan in self.plans
        ]:
            if self.checkpoints.has(name):
                self.progress.skip(task, share)

    def _detector(self, canvases: Canvases) -> Detector:
        if not self.negatives:
            packaged = self.packaged()
            return borrowed_detector(data_of(packaged), placement.window_placement(self.survey, packaged))
        advance = functools.partial(self.progress.advance, "detector", 1 / self.config.detector_trees)
        held_out = self.renderer.empty(min(_CALIBRATION_PICTURES, 30 * len(self.survey.validation)))
        self._render(self.survey.validation, held_out, Stream.DETECTOR_VALIDATION_PICTURES)
        learn = functools.partial(
            learn_detector, canvases, held_out, self.survey.mean, self.negatives, self.config, advance
        )
        return self.checkpoints.get("detector", schema.DETECTOR, learn)

    def _learn_cascade(self, model: ModelData, canvases: Canvases) -> tuple[ModelData, list[Stage]]:
        config = self.config
        held_out = self.renderer.empty(4 * len(self.survey.validation))
        self._render(self.survey.validation, held_out, Stream.VALIDATION_PICTURES, occluded=0, warped=0)
        training = self._samples(model, canvases, config.starts, Stream.TRAINING_STARTS)
        validation = self._samples(model, held_out, 4, Stream.VALIDATION_STARTS)
        if config.fern_stages > config.whole_face_stages:
            if config.clusters:
                clusters = cluster_landmarks(self.survey.normalised, config.clusters)
            else:
                clusters = cascade.choose_clusters(self.survey, training, validation, config)
            training.model = validation.model = model = dataclasses.replace(model, clusters=clusters)

        floats, stages = [], []
        for plan in self.plans:
            kept = self.checkpoints.has(f"stage-{plan.index}")
            learn = functools.partial(cascade.learn_stage, training, plan, config, self.faces)
            floats.append(self.checkpoints.get(f"stage-{plan.index}", schema.STAGE, learn))
            stages.append(quantise_stage(floats[-1], config.bits))  # before the next, which then absorbs the loss
            training.advance(stages[-1])
            validation.advance(stages[-1])
            error = cascade.mean_error(validation)
            news = f"stage {plan.index + 1}/{len(self.plans)}, {plan.kind}: validation error {error:.2f}"
            self.progress.advance("stages", 0 if kept else 1 / len(self.plans), news + " (kept)" * kept)
        return dataclasses.replace(model, stages=tuple(stages)), floats

    def _learn_readout(self, model: ModelData, canvases: Canvases) -> Stage:
        """On pictures drawn anew: the cascade does too well on those that it learned from."""
        config, detector = self.config, model.detector
        assert detector is not None
        self._render(self.survey.training, canvases, Stream.READOUT_PICTURES, "read-out", occluded=0.55, balance=1)
        faces = self._samples(model, canvases, min(config.starts, 3), Stream.READOUT_STARTS, looseness=1.15)

        def others() -> Samples:
            part = canvases.part(slice(2 * self.pictures // 3))
            render_non_faces(self.renderer, part, self.negatives, detector, Stream.READOUT_NON_FACES.key(config.seed))
            return self._samples(model, part, min(config.starts, 3), Stream.READOUT_NON_FACE_STARTS)

        stage = learn_readout(faces, others, config, Stream.READOUT_TREES.generator(config.seed))
        self.progress.advance("read-out", 0.6, "read-out learned; calibrating")
        return stage

    def _calibrated(self, model: ModelData) -> ModelData:
        count = min(_CALIBRATION_PICTURES, 100 * len(self.survey.validation))
        faces, others = self.renderer.empty(count), self.renderer.empty(count // 2)
        self._render(self.survey.validation, faces, Stream.CALIBRATION_PICTURES, occluded=0.45, warped=0.4)
        assert model.detector is not None
        render_non_faces(
            self.renderer,
            others,
            self.validation_negatives,
            model.detector,
            Stream.CALIBRATION_NON_FACES.key(self.config.seed),
        )
        fitter = Fitter(dataclasses.replace(model, calibration=provisional(model)), NumbaBackend())

        def finish(canvases: Canvases, stream: Stream) -> np.ndarray:
            """As users run it: with one start, like the tracker, and with several."""
            begun = self._samples(dataclasses.replace(model, stages=()), canvases, 1, stream).states
            starts = [fitter.place_of(state) for state in begun]
            sharp = canvases.pictures[:, : self.renderer.side]
            return np.array(
                [fitter.fit(sharp[at], start, model.starts if at % 3 else 1) for at, start in enumerate(starts)]
            )

        fits = Fits(finish(faces, Stream.CALIBRATION_STARTS), faces.truth, faces.hidden)
        return dataclasses.replace(
            model, calibration=calibrate(model, fits, finish(others, Stream.CALIBRATION_NON_FACE_STARTS))
        )

    def _metadata(self, model: ModelData) -> dict[str, Any]:
        recipe = self.config.describe() | {"clusters": int(model.clusters.max()) + 1}
        metadata = {
            "license": self.config.license,
            "recipe": recipe,
            "faces": len(self.survey.faces),
            "fernmark": __version__,
        }
        if not self.negatives:
            metadata["detector"] = borrowed_detector_note(data_of(self.packaged()))
        return metadata


def _check_memory(needed: int) -> None:
    """Now, rather than by being killed half-way."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else needed
    if needed > installed:
        raise FernmarkError(
            f"this recipe needs {needed / 1e9:.1f} GB of memory, and there are {installed / 1e9:.1f}: lower `pictures`"
        )


def _fixed(values: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(values, -4, 4) * UNIT).astype(np.int16)
