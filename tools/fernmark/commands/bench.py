"""`fernmark bench`."""

import argparse
import importlib
import json
import os
import platform
from pathlib import Path

import numpy as np

from edgeruntime import FernmarkError, __version__
from edgeruntime.model.fmk import DEFAULT_MODEL
from fernmark.benchmarks.figures import HEADER, Bench

SUITES = (
    "device",
    "accuracy",
    "people",
    "eyes",
    "tracking",
    "speed",
    "peers",
    "daemon",
    "conversion",
    "training",
    "ablation",
    "presets",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: device, which needs no data)"
    )
    parser.add_argument("--model", type=Path, default=DEFAULT_MODEL, metavar="FILE", help="default: the packaged one")
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("FERNMARK_DATA"), metavar="DIR", help="default: $FERNMARK_DATA"
    )
    parser.add_argument(
        "--dlib-model", type=Path, default=Bench.dlib_model, metavar="FILE", help="dlib's 68-point .dat"
    )
    parser.add_argument("--mediapipe", type=Path, metavar="PYTHON", help="an interpreter that has mediapipe 0.10.21")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each figure")


def run(arguments: argparse.Namespace) -> None:
    if unknown := [suite for suite in arguments.suites if suite not in SUITES]:
        raise FernmarkError(f"there is no suite {unknown[0]!r}: choose from {', '.join(SUITES)}")
    bench = Bench(arguments.model, arguments.data, arguments.dlib_model, arguments.mediapipe)
    versions = f"Python {platform.python_version()}, numpy {np.__version__}"
    heading = f"fernmark {__version__} on {_processor()}, {versions}\n\n{HEADER}\n"
    for suite in arguments.suites or ["device"]:
        for figure in importlib.import_module(f"fernmark.benchmarks.{suite}").measure(bench):
            if arguments.json:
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
