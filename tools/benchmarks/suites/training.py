"""The memory that training takes on many files."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import scenes
from benchmarks.bench import Bench
from benchmarks.processes import timed_command
from edgeruntime.api.drawing import encode
from fernmark.bench.figures import Figure
from fernmark_trainer.common.parallel import run_all

# `pictures` stays at its default, so memory is as in a full run.
_SHORT_RECIPE = "starts = 2\ngprt_stages = 4\nforests = 3\nfern_stages = 1\nreadout_forests = 2\ntree_samples = 20000\n"


def measure(bench: Bench) -> Iterator[Figure]:
    faces = bench.faces("train").faces[:2000]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def write_copy(index: int) -> None:
            copy, face, rng = index // len(faces), faces[index % len(faces)], np.random.default_rng(index)
            gray, shape = scenes.placed(
                face.read(), face.points, 200 + 200j, rng.uniform(150, 200), rng.normal(0, 5), (400, 400)
            )
            stem = folder / "faces" / str(copy) / f"face{index}"
            stem.parent.mkdir(parents=True, exist_ok=True)
            stem.with_suffix(".jpg").write_bytes(
                encode(scenes.cv2.convertScaleAbs(gray, alpha=rng.uniform(0.7, 1.1)), ".jpg")
            )
            stem.with_suffix(".pts").write_text(
                "".join(f"{point.real + 1:.2f} {point.imag + 1:.2f}\n" for point in shape)
            )

        run_all(write_copy, range(10 * len(faces)))
        (folder / "short.toml").write_text(_SHORT_RECIPE)
        _, gigabytes, _ = timed_command(
            "train", folder / "faces", "--recipe", folder / "short.toml", "--out", folder / "m.fmk", "--force"
        )
    yield Figure(f"Peak memory of training on {10 * len(faces):,} files, GB", gigabytes, "<= 4")
