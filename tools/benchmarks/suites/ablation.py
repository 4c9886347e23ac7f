"""What each idea of the two papers is worth, on a short recipe. Variants are compared on held-out training faces."""

import dataclasses
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import scenes
from benchmarks.bench import Bench
from edgeruntime import Model
from edgeruntime.model.fmk import to_bytes
from fernmark.bench.figures import Figure
from fernmark.bench.timing import interleaved, one_core, one_start
from fernmark_trainer import Dataset, TrainingConfig, pipeline
from fernmark_trainer.common.parallel import run_all
from fernmark_trainer.datasets.survey import survey
from fernmark_trainer.evaluation.landmarks import evaluate

_SHORT = {"pictures": 6000, "starts": 6, "tree_samples": 24000, "validation": 0.2, "readout_forests": 2}
_FERNS = {"fern_stages": 20, "whole_face_stages": 12, "fern_steps": 30}
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "`ferns`, half its stages": ("ferns", _FERNS),
    "- no clusters": ("ferns", _FERNS | {"whole_face_stages": 20}),
    "- no clusters, as many ferns in all": ("ferns", _FERNS | {"whole_face_stages": 20, "fern_steps": 66}),
    "- S_tot = 1, as many ferns": ("ferns", _FERNS | {"votes": 1, "fern_steps": 90}),
    "- S_tot = 9, as many ferns": ("ferns", _FERNS | {"votes": 9, "fern_steps": 10}),
    "- landmark-relative features": ("ferns", _FERNS | {"interpolated": False}),
    "`gprt-fast`": ("gprt-fast", {}),
    "- plain pixels for DoG": ("gprt-fast", {"smoothing": False}),
    "- plain pixels and plain boosting": ("gprt-fast", {"smoothing": False, "gaussian_process": False}),
    "`gprt`, a quarter of its stages": ("gprt", {"gprt_stages": 25}),
    "`hybrid`": ("hybrid", {}),
    "- GPRT stages in place of its ferns": (
        "hybrid",
        {"gprt_stages": TrainingConfig.gprt_stages + TrainingConfig.fern_stages, "fern_stages": 0},
    ),
}


def measure(bench: Bench) -> Iterator[Figure]:
    dataset = bench.faces("train")
    chosen = survey(dataset, _SHORT["validation"], 0).validation
    held_out = Dataset(tuple(dataset.faces[index] for index in chosen), dataset.scheme)
    textures = sorted(bench.folder("negatives/train").iterdir())
    covered = scenes.changed(held_out, scenes.patched(textures))
    boxed = run_all(lambda face: (face.read(), face.box), held_out.faces[:100])
    for name, (preset, changes) in VARIANTS.items():
        began = time.monotonic()
        data = pipeline.train_parts(dataset, TrainingConfig.preset(preset, **_SHORT | changes)).model
        seconds, model = time.monotonic() - began, Model(data)
        with one_core():
            times = interleaved({"own": one_start(model), "packaged": one_start(bench.model)}, boxed, 3)
        size = len(to_bytes(dataclasses.replace(data, detector=None)))
        note = f"occluded {_capped_error(model, covered):.2f}; {size / 1e6:.1f} MB; "
        note += f"time {times['own'] / times['packaged']:.1f}; trained in {seconds:.0f} s"
        yield Figure(name, _capped_error(model, held_out), note=note)


def _capped_error(model: Model, dataset: Dataset) -> float:
    """A few faces have wrong boxes; uncapped, their luck would drown the differences."""
    return float(np.minimum(evaluate(model, dataset).errors, 15).mean())
