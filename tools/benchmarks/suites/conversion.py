"""dlib's 68-point model, converted, beside dlib itself."""

import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.processes import timed_command
from benchmarks.suites.peers import with_boxes_from
from edgeruntime import load_model
from fernmark.bench.figures import Figure
from fernmark.bench.timing import interleaved, one_core, one_start
from fernmark_trainer.datasets import Dataset
from fernmark_trainer.evaluation.given_points import GivenPoints
from fernmark_trainer.evaluation.landmarks import evaluate


def measure(bench: Bench) -> Iterator[Figure]:
    dlib = bench.dlib
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "dlib.fmk")
        seconds, gigabytes, _ = timed_command("convert", bench.dlib_model, path)
        yield Figure("Converting dlib's 68-point model, s", seconds, "< 30", f"{gigabytes:.1f} GB of memory")
        yield Figure("The converted model, MB", path.stat().st_size / 1e6, "<= 7")
        model = load_model(path)
    faces = tuple(with_boxes_from(dlib.boxes, bench.hard).values())
    boxed = [(face.read(), face.box) for face in faces if face.box]
    ours = evaluate(model, Dataset(faces, bench.hard.scheme))
    theirs = dataclasses.replace(ours, fits=tuple(GivenPoints(dlib.points(*item)) for item in boxed)).errors.mean()
    yield Figure(
        "Its error less dlib's on test-hard, from dlib's boxes",
        ours.errors.mean() - theirs,
        "<= 0.4",
        f"dlib {theirs:.2f}",
    )
    with one_core():
        times = interleaved({"ours": one_start(model), "dlib": dlib.predict}, boxed)
    yield Figure(f"Its `locate`, {model.backend}: times as fast as dlib", times["dlib"] / times["ours"], ">= 3")
