"""The short cascade for tracked faces. It begins from the main features of the last frame's shape."""

import dataclasses
import functools

import numpy as np

from edgeruntime.model.arrays import Cascade, ModelData
from edgeruntime.model.outputs import FOLLOW
from edgeruntime.model.scales import UNIT
from fernmark_trainer.augmentation.canvases import Canvases, Mix
from fernmark_trainer.common import shapes
from fernmark_trainer.common.random_streams import Stream
from fernmark_trainer.learning import cascade
from fernmark_trainer.learning.bases import main_components
from fernmark_trainer.learning.plan import plan_follow_stages
from fernmark_trainer.learning.samples import Samples
from fernmark_trainer.parts.main import CLEAN, calibrated, readout_stage
from fernmark_trainer.parts.training_run import TrainingRun, with_stage

# The share of each main component of shape that carries over, the largest first. Those are the head's turn, which a
# short cascade could not find anew. What carries over in full would keep an error for ever.
_CARRIED = np.array([0.93, 0.8, 0.7, 0.65, 0.6, 0.6, 0.5, 0.5])
_CHANGE = 0.15  # face units: the most that a component's usual change between frames can be, summed over the points
_SHIFT, _SCALE, _ROLL = 0.022, 0.022, 0.03  # standard deviations: face units, logarithm, radians


def learn(run: TrainingRun, model: ModelData) -> ModelData:
    config, plans = run.config, plan_follow_stages(run.config)
    others = {name: own for name, own in model.cascades.items() if name != FOLLOW}
    if not plans or config.smoothing:
        return dataclasses.replace(model, cascades=others)
    departures = np.hstack(list(shapes.as_rows(run.survey.normalised - model.mean_points)))
    axes = main_components(departures, len(_CARRIED))
    carry = axes * np.sqrt(_CARRIED[: len(axes), None])
    changes = np.minimum(0.6 * (departures @ axes.T).std(axis=0), _CHANGE * np.sqrt(model.scheme.points / 68))
    own = dataclasses.replace(model, stages=(), calibration=None)

    def fits(canvases: Canvases, starts: int, stream: Stream, looseness: float = 1, turn: int = 0) -> Samples:
        rng = stream.generator(config.seed, turn)
        samples = Samples(own, canvases, _starts(own, canvases, starts, carry, changes[:, None] * axes, looseness, rng))
        samples.advance(*own.stages)
        return samples

    mix = Mix(occluded=0.35, warped=config.warped)
    validation = fits(run.held_out(Stream.VALIDATION_PICTURES, CLEAN, 4), 4, Stream.VALIDATION_STARTS)
    for plan in plans:
        canvases = run.pool(Stream.FOLLOW_PICTURES, mix, turn=plan.index)
        training = fits(canvases, config.starts, Stream.FOLLOW_STARTS, turn=plan.index)
        learned = functools.partial(cascade.learn_stage, training, plan, config, run.faces, Stream.FOLLOW_STAGES)
        own = with_stage(own, run.stage(f"follow-{plan.index}", learned))
        del training, learned
        validation.advance(own.stages[-1])
        news = f"follow {plan.index + 1}/{len(plans)}: validation error {cascade.mean_error(validation):.2f}"
        run.progress.advance(0.7 / len(plans), news)
    # Train the read-out on looser starts, so that it detects a face that has moved too far.
    sloppy = functools.partial(fits, looseness=1.7)
    own = with_stage(own, readout_stage(run, own, "follow-read-out", sloppy, -(-config.readout_forests // 4), 3.5, 0.5))
    own = calibrated(run, own, functools.partial(fits, looseness=1.3))
    learned_cascade = Cascade(own.stages, own.calibration, carry=np.rint(carry * UNIT).astype(np.int16))
    return dataclasses.replace(model, cascades=others | {FOLLOW: learned_cascade})


def _starts(
    model: ModelData,
    canvases: Canvases,
    starts: int,
    carry: np.ndarray,
    changes: np.ndarray,
    looseness: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """(starts * M, n) complex pixels: what is carried over from a shape a little unlike the true one."""
    mean, points = model.mean_points.astype(np.complex64), model.scheme.points
    scales, centres = shapes.fit_similarity(mean, canvases.truth)
    departures = np.hstack(list(shapes.as_rows(shapes.normalise(mean, canvases.truth) - mean)))
    begun = []
    for _ in range(starts):
        count = len(departures)
        spread = rng.choice([0.6, 1, 2.2], count, p=[0.3, 0.5, 0.2]) * np.where(
            rng.random(count) < 0.3, looseness**2, 1
        )
        before = departures + (spread[:, None] * rng.normal(size=(count, len(changes)))) @ changes
        carried = before @ carry.T @ carry
        across, down, size, roll = np.clip(rng.normal(size=(4, count)), -2.5, 2.5) * spread
        turns, shifts = scales * np.exp(_SCALE * size + 1j * _ROLL * roll), scales * _SHIFT * (across + 1j * down)
        upright = mean + carried[:, :points] + 1j * carried[:, points:]
        begun.append(((centres + shifts)[:, None] + turns[:, None] * upright).astype(np.complex64))
    return np.concatenate(begun)
