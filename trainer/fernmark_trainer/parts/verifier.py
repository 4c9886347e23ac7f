"""The verifier: many trees that say only whether a fit lies on a face. It runs where the read-out alone is unsure."""

import dataclasses

import numpy as np

from edgeruntime.model.arrays import Cascade, ModelData, Probes, Stage
from edgeruntime.model.outputs import IS_FACE, VERIFIER, Output
from edgeruntime.model.scales import UNIT
from fernmark_trainer.augmentation.canvases import Canvases, Mix
from fernmark_trainer.common import shapes
from fernmark_trainer.common.parallel import run_all
from fernmark_trainer.common.random_streams import Stream
from fernmark_trainer.learning import logistic, reading
from fernmark_trainer.learning import probes as patterns
from fernmark_trainer.learning.calibration import fit_logistic, margins_for
from fernmark_trainer.learning.gprt import nearest_probes
from fernmark_trainer.learning.samples import Samples
from fernmark_trainer.learning.trees import Tree, find_leaves, grow_tree
from fernmark_trainer.parts.main import draw_non_faces
from fernmark_trainer.parts.outputs import with_outputs
from fernmark_trainer.parts.training_run import TrainingRun

_DEPTH, _RATE, _CANDIDATES, _TREE_SAMPLES = 6, 0.22, 400, 30000
_TOGETHER = 2  # trees grown on the same weights
_MOST_ERROR = 0.25  # of a fit that counts as lying on its face
_MOST_HIDDEN = 0.8  # of the points; beyond it nobody could tell that there is a face
_NON_FACE_POOLS, _NON_FACE_STARTS = 3, 5


def learn(run: TrainingRun, model: ModelData) -> ModelData:
    config, both_ways = run.config, bool(model.scheme.mirror)
    if not (run.negatives and config.verifier_trees and model.calibration):
        return with_outputs(model, VERIFIER, None, ())
    real = np.where([face.made_from is None for face in run.survey.faces], 1, 0.6)
    mix = Mix(occluded=0.48, masks=0.33, warped=config.warped / 2, emphasis=real)

    def learned() -> Stage:
        rng = Stream.VERIFIER_TREES.generator(config.seed)
        probes = patterns.retinal_probes(model.mean_points, 8, 1.25, False, rng)
        canvases = run.pool(Stream.VERIFIER_PICTURES, mix)
        fits = run.fits(model, canvases, min(config.starts, 3), Stream.VERIFIER_STARTS)
        shows = canvases.hidden.mean(axis=1)[fits.pictures] <= _MOST_HIDDEN
        values = [fits.read(probes, True).compress(reading.usable(fits, _MOST_ERROR) & shows, axis=1)]
        for turn in range(_NON_FACE_POOLS):
            part = canvases.part(slice(3 * len(canvases.truth) // 4))
            draw_non_faces(run, model, part, False, Stream.VERIFIER_NON_FACES, turn)
            others = _non_face_fits(run, model, part, _NON_FACE_STARTS, turn)
            values.append(others.read(probes, True).compress(_most_like_faces(others), axis=1))
        is_face = np.arange(sum(own.shape[1] for own in values)) < values[0].shape[1]
        return _boost(run, probes, np.hstack(values), is_face, shapes.probe_places(model.mean_points, probes), rng)

    stage, output = run.stage(VERIFIER, learned), Output(IS_FACE, VERIFIER, IS_FACE)
    faces = run.fits(model, run.held_out(Stream.CALIBRATION_PICTURES, mix), 1, Stream.CALIBRATION_STARTS)
    others = run.renderer.empty(len(faces) // 2)
    draw_non_faces(run, model, others, True, Stream.CALIBRATION_NON_FACES)
    cascade = Cascade((stage,), both_ways=both_ways)
    found = faces.read_with(cascade, [output])[reading.usable(faces, _MOST_ERROR), 0] / UNIT
    scores = np.append(
        found, _non_face_fits(run, model, others, 1, _NON_FACE_POOLS).read_with(cascade, [output]) / UNIT
    )
    gain, offset = fit_logistic(scores, np.arange(len(scores)) < len(found))

    # The output is the logit itself.
    floats = run.floats[id(stage)]
    stage = run.stage(f"{VERIFIER}-calibrated", lambda: dataclasses.replace(floats, basis=floats.basis * gain))
    calibration = dataclasses.replace(model.calibration, margins=margins_for(gain * float(np.median(found)) + offset))
    run.progress.advance(0.3, "verifier learned")
    return with_outputs(
        dataclasses.replace(model, calibration=calibration),
        VERIFIER,
        Cascade((stage,), both_ways=both_ways),
        [output._replace(offset=round(UNIT * offset))],
    )


def _non_face_fits(run: TrainingRun, model: ModelData, canvases: Canvases, starts: int, turn: int) -> Samples:
    return run.fits(model, canvases, starts, Stream.VERIFIER_NON_FACE_STARTS, turn=turn)


def _most_like_faces(fits: Samples) -> np.ndarray:
    """(N,) bool: the two best fits to each picture, by the read-out. A search too keeps the best of several tries."""
    scores = fits.states[:, fits.layout.face_score].reshape(_NON_FACE_STARTS, -1)
    return (np.argsort(np.argsort(-scores, axis=0, kind="stable"), axis=0) < 2).ravel()


def _boost(
    run: TrainingRun,
    probes: Probes,
    values: np.ndarray,
    is_face: np.ndarray,
    places: np.ndarray,
    rng: np.random.Generator,
) -> Stage:
    learned: list[tuple[np.ndarray, ...]] = []
    logits, count = np.zeros(len(is_face)), run.config.verifier_trees

    def grow(seed: int) -> tuple[Tree, np.ndarray]:
        own = np.random.default_rng(seed)
        rows = nearest_probes(places, places[own.integers(len(places))], int(own.choice([64, 150, len(places)])))
        chosen = logistic.resample(weights, min(_TREE_SAMPLES, len(weights)), own)
        tree = grow_tree(
            values, own.permutation(rows)[:96], chosen, is_face[chosen][None] * 2.0 - 1, _DEPTH, _CANDIDATES, own
        )
        return tree, find_leaves(values, *tree)

    while len(learned) < count:
        weights = logistic.balanced_weights(logits, is_face)
        for tree, leaves in run_all(grow, rng.integers(2**32, size=_TOGETHER).tolist()):
            scores = _RATE * logistic.leaf_scores(leaves, 1 << _DEPTH, weights, is_face)
            logits += 2 * scores[leaves]
            learned.append((*tree, scores[:, None].astype(np.float32)))
        run.progress.advance(0.7 * _TOGETHER / count)
    trees = tuple(map(np.array, zip(*learned, strict=True)))
    return reading.reading_stage("outputs", probes, trees, np.ones((1, 1)))
