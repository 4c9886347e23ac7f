"""The arguments that name labelled faces."""

import argparse
from pathlib import Path

from fernmark_trainer.datasets import Dataset, load_dataset
from fernmark_trainer.datasets.schemes import BUILT_IN


def add_data_flags(parser: argparse.ArgumentParser, with_scheme: bool = True) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        type=Path,
        metavar="DATA",
        help="a folder of .pts files, or an .xml, .json, .mat or .txt file",
    )
    parser.add_argument("--images", type=Path, metavar="DIR", help="where the pictures are, if not beside their labels")
    if with_scheme:
        parser.add_argument(
            "--scheme", metavar="NAME", help=f"{', '.join(BUILT_IN)} or a TOML file (default: by the points)"
        )


def read_data(arguments: argparse.Namespace) -> Dataset:
    return load_dataset(
        *arguments.data,
        scheme=getattr(arguments, "scheme", None),
        images=arguments.images,
        weights=getattr(arguments, "weights", None),
    )
