"""Measured figures with their goals, and printing them."""

import json
import operator
import platform
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeruntime import __version__

_HEADER = "| Figure | Value | Goal | Beside it |\n|---|--:|---|---|"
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


def print_figures(suites: Mapping[str, Iterable[Figure]], as_json: bool) -> None:
    """Print each figure as soon as it is measured: a row of a Markdown table, or a line of JSON."""
    versions = f"Python {platform.python_version()}, numpy {np.__version__}"
    heading = f"fernmark {__version__} on {_processor()}, {versions}\n\n{_HEADER}\n"
    for suite, figures in suites.items():
        for figure in figures:
            if as_json:
                value = float(figure.value) if np.isfinite(figure.value) else None
                print(json.dumps({"suite": suite, **figure._asdict(), "value": value, "met": figure.met}), flush=True)
            else:
                print(heading + figure.row(), flush=True)
                heading = ""


def _processor() -> str:
    """A Pi gives its board as `Model`."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith(("model name", "Model"))]
    return f"{names[-1] if names else platform.processor()} ({platform.machine()})"
