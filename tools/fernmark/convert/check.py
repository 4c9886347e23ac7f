"""A model's error, size and speed before and after a conversion."""

import dataclasses

from edgeruntime import Model
from edgeruntime.api.model import data_of
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.fmk import to_bytes
from fernmark.bench.timing import interleaved, one_core, one_start
from fernmark.convert.shrink import quantised
from fernmark_trainer.common import shapes
from fernmark_trainer.datasets import Dataset
from fernmark_trainer.evaluation.landmarks import evaluate
from fernmark_trainer.models.quantise import is_float

_TIMED_FACES = 50


def compare(before: ModelData, before_bytes: int, after: ModelData, data: Dataset) -> str:
    """A table. Both errors are on the points that `after` reports."""
    unquantised = any(map(is_float, before.stages))
    first = dataclasses.replace(quantised(before, 8) if unquantised else before, reported=after.reported)
    models = {"before": Model(first), "after": Model(quantised(after))}
    evaluations = {name: evaluate(model, data) for name, model in models.items()}
    inputs = [
        (face.read(), face.box or shapes.bounds(shapes.as_complex(face.points))) for face in data.faces[:_TIMED_FACES]
    ]
    with one_core():
        times = interleaved({name: one_start(model) for name, model in models.items()}, inputs)
    sizes = {"before": before_bytes, "after": len(to_bytes(data_of(models["after"])))}

    lines = [f"{'':8}{'error':>8}{'size, MB':>11}{'speed, ms':>11}{'within 2.146 sigma':>21}"]
    for name, evaluation in evaluations.items():
        share = evaluation.within_90_percent_circle
        error, covered = evaluation.errors.mean(), "-" if share is None else f"{share:.0%}"
        lines.append(f"{name:8}{error:8.2f}{sizes[name] / 1e6:11.2f}{1e3 * times[name]:11.3f}{covered:>21}")
    lines.append(
        f"Error is in % of {evaluations['after'].error_unit} on {len(data)} faces; "
        f"speed is one start on {models['after'].backend}."
    )
    if unquantised:
        lines.append("Before is the source at full rank with 8-bit leaves, run by fernmark.")
    return "\n".join(lines)
