"""What suites take and give."""

import functools
import operator
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from edgeruntime import FernmarkError, Model, load_model
from edgeruntime.model.fmk import DEFAULT_MODEL
from edgeruntime.sources.pictures import list_pictures
from fernmark_trainer.datasets import Dataset, load_dataset

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, "=": operator.eq}


class Figure(NamedTuple):
    name: str
    value: float
    goal: str = ""  # such as "<= 5" or ">= 85, <= 95"
    note: str = ""

    @property
    def met(self) -> bool | None:
        bounds = re.findall(r"([<>=]+) ([0-9.]+)", self.goal)
        return all(_COMPARISONS[sign](self.value, float(bound)) for sign, bound in bounds) if bounds else None

    def row(self) -> str:
        value = f"{self.value:.0f}" if abs(self.value) >= 1000 else f"{self.value:.3g}"
        if self.met is False and Figure("", float(value), self.goal).met:  # rounding must not hide a miss
            value = f"{self.value:.5g}"
        return f"| {self.name} | {value} | {self.goal}{', missed' * (self.met is False)} | {self.note} |"


HEADER = "| Figure | Value | Goal | Beside it |\n|---|--:|---|---|"


@dataclass
class Bench:
    """The model under test, and where the data and the peers are."""

    model_path: Path = DEFAULT_MODEL
    data: Path | None = None
    dlib_model: Path = Path("/usr/share/dlib/shape_predictor_68_face_landmarks.dat")
    mediapipe_python: Path | None = None

    @functools.cached_property
    def model(self) -> Model:
        return load_model(self.model_path)

    def folder(self, name: str) -> Path:
        if self.data is None or not (self.data / name).is_dir():
            raise FernmarkError(f"this suite needs --data, a folder with {name} in it (see docs/benchmarks.md)")
        return self.data / name

    def faces(self, *names: str) -> Dataset:
        return load_dataset(*(self.folder(f"faces/{name}") for name in names))

    @functools.cached_property
    def common(self) -> Dataset:
        return self.faces("test-lfpw", "test-helen")

    @functools.cached_property
    def hard(self) -> Dataset:
        return self.faces("test-hard")

    @functools.cached_property
    def negatives(self) -> list[Path]:
        return list_pictures(self.folder("negatives/test"))
