"""The arguments of `python tools/benchmarks`."""

import argparse
import importlib
import os
from pathlib import Path

from benchmarks.bench import Bench
from edgeruntime.daemon.command import ArgumentParser, leave, run_command
from fernmark.bench.figures import print_figures
from fernmark.commands.bench import add_shared_flags

SUITES = (
    "accuracy",
    "people",
    "eyes",
    "tracking",
    "wild",
    "rules",
    "speed",
    "peers",
    "daemon",
    "interfaces",
    "conversion",
    "training",
    "ablation",
    "presets",
)


def main() -> None:
    parser = ArgumentParser(prog="python tools/benchmarks", description="Measure the figures of docs/benchmarks.md.")
    parser.add_argument("suites", nargs="+", choices=SUITES, metavar="SUITE", help=f"any of {', '.join(SUITES)}")
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("FERNMARK_DATA"), metavar="DIR", help="default: $FERNMARK_DATA"
    )
    parser.add_argument(
        "--dlib-model", type=Path, default=Bench.dlib_model, metavar="FILE", help="dlib's 68-point .dat"
    )
    parser.add_argument("--mediapipe", type=Path, metavar="PYTHON", help="an interpreter that has mediapipe 0.10.21")
    add_shared_flags(parser)
    arguments = parser.parse_args()
    leave(run_command(lambda: run(arguments)))


def run(arguments: argparse.Namespace) -> None:
    bench = Bench(arguments.model, arguments.data, arguments.dlib_model, arguments.mediapipe)
    suites = {name: importlib.import_module(f"benchmarks.suites.{name}").measure(bench) for name in arguments.suites}
    print_figures(suites, arguments.json)
