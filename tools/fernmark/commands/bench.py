"""`fernmark bench`."""

import argparse
from pathlib import Path

from edgeruntime.model.fmk import DEFAULT_MODEL
from fernmark.bench import device
from fernmark.bench.figures import print_figures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The suites that need data or other libraries run in a clone, as `python tools/benchmarks`."
    parser.add_argument("suite", nargs="?", type=_device_only, default="device", help=argparse.SUPPRESS)
    add_shared_flags(parser)


def add_shared_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, default=DEFAULT_MODEL, metavar="FILE", help="default: the packaged one")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each figure")


def run(arguments: argparse.Namespace) -> None:
    print_figures({arguments.suite: device.measure(arguments.model)}, arguments.json)


def _device_only(suite: str) -> str:
    if suite != "device":
        raise argparse.ArgumentTypeError(f"run `python tools/benchmarks {suite}` in a clone of fernmark")
    return suite
