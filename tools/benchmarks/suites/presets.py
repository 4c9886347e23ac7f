"""Each preset trained in full, except for the detector, and measured on the common test set."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.processes import timed_command
from edgeruntime import load_model
from fernmark.bench.figures import Figure
from fernmark.bench.timing import interleaved, one_core, one_start
from fernmark_trainer.evaluation.landmarks import evaluate

_GOALS = {"ferns": "<= 5.5", "gprt-fast": "<= 5.2", "gprt": "<= 4.8"}


def measure(bench: Bench) -> Iterator[Figure]:
    """`hybrid` is the packaged model, which the other suites measure."""
    boxed = [(face.read(), face.box) for face in bench.common.faces[::4]]
    for preset, goal in _GOALS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "m.fmk")
            seconds, gigabytes, _ = timed_command(
                "train", bench.folder("faces/train"), "--preset", preset, "--out", path
            )
            model, size = load_model(path), path.stat().st_size
        with one_core():
            times = interleaved({"own": one_start(model), "packaged": one_start(bench.model)}, boxed)
        note = f"{size / 1e6:.1f} MB; {times['own'] / times['packaged']:.1f} times the packaged model's time; "
        note += f"trained in {seconds / 60:.1f} min and {gigabytes:.1f} GB"
        yield Figure(f"Error of `{preset}` on common", evaluate(model, bench.common).errors.mean(), goal, note)
