"""`fernmark train`."""

import argparse
import dataclasses
import os
import re
import time
from pathlib import Path
from typing import Any

from edgeruntime import FernmarkError
from edgeruntime.daemon.command import log
from edgeruntime.errors import require
from edgeruntime.model.fmk import read_model, write_model
from fernmark.commands.data_flags import add_data_flags, read_data
from fernmark_trainer.common.progress import duration
from fernmark_trainer.config import PARTS, PRESETS, TrainingConfig, read_recipe
from fernmark_trainer.datasets.hidden import with_hidden_points
from fernmark_trainer.models.npz import write_npz
from fernmark_trainer.parts.checkpoints import Checkpoints


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_flags(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="M.fmk", help="the model to write; an .npz is the float model"
    )
    parser.add_argument(
        "--float-out", type=Path, metavar="M.npz", help="also write the float model, which convert quantises"
    )
    parser.add_argument("--preset", type=str.lower, choices=PRESETS, help="default: hybrid")
    parser.add_argument(
        "--recipe", type=Path, metavar="FILE", help="a TOML file of changes to the preset; flags override it"
    )
    parser.add_argument(
        "--negatives",
        type=Path,
        metavar="DIR",
        help="photographs without faces, to train a detector (default: borrow the packaged one)",
    )
    parser.add_argument("--occluders", type=Path, metavar="DIR", help="cut-out hands and objects to paste over faces")
    parser.add_argument(
        "--hidden", type=Path, metavar="FILE.csv", help="a table of the points that are hidden in some faces"
    )
    parser.add_argument(
        "--weights", type=float, nargs="+", metavar="W", help="how much a face of each DATA counts (default: 1)"
    )
    parser.add_argument(
        "--from", dest="base", type=Path, metavar="M.fmk", help="a model of which --only some parts change"
    )
    parser.add_argument("--only", type=_parts, metavar="PARTS", help=f"some of {','.join(PARTS)}")
    parser.add_argument("--clusters", type=int, metavar="K", help="landmark clusters; 0 chooses from 2 to 8")
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    parser.add_argument("--license", metavar="TEXT", help="the model's terms, stored in it")
    parser.add_argument("--resume", action="store_true", help="carry on a run that was stopped, if there is one")
    parser.add_argument("--force", action="store_true", help="replace an existing model, or a stopped run")


def run(arguments: argparse.Namespace) -> None:
    began, config = time.monotonic(), _config(arguments)
    _check_output(arguments.out, (".fmk", ".npz"), arguments.force or arguments.resume)
    if arguments.float_out:
        _check_output(arguments.float_out, (".npz",), arguments.force or arguments.resume)
    if bool(arguments.base) != bool(arguments.only):
        raise FernmarkError("--from and --only go together: the model to begin from, and its parts to train again")
    base = read_model(arguments.base) if arguments.base else None
    checkpoints = Checkpoints(arguments.out.with_name(arguments.out.name + ".resume"), arguments.resume)
    if checkpoints.exist and not (arguments.resume or arguments.force):
        raise FernmarkError(
            f"{checkpoints.folder} holds a stopped run: add --resume to carry on, or --force to begin again"
        )
    if arguments.out.exists() and not checkpoints.exist and not arguments.force:
        raise FernmarkError(f"{arguments.out} exists and there is no stopped run to resume: add --force to replace it")

    pipeline = require("fernmark_trainer.pipeline", "train", "training")
    dataset = read_data(arguments)
    if arguments.hidden:
        dataset = with_hidden_points(dataset, arguments.hidden)
    trained = pipeline.train_parts(dataset, config, checkpoints, base, arguments.only or PARTS)
    if arguments.float_out:
        write_npz(trained.float_model, arguments.float_out)
    if arguments.out.suffix.lower() == ".npz":
        write_npz(trained.float_model, arguments.out)
    else:
        write_model(trained.model, arguments.out)
    checkpoints.remove()
    log.info(
        "wrote %s, %.2f MB, in %s",
        arguments.out,
        arguments.out.stat().st_size / 1e6,
        duration(time.monotonic() - began),
    )
    if borrowed := trained.model.metadata.get("detector"):
        log.info("it borrows the packaged detector, and with it these terms: %s", borrowed["license"])


def _parts(written: str) -> list[str]:
    parts = re.findall(r"[^\s,;]+", written.lower().replace("read-out", "readout"))
    if not parts or not set(parts) <= set(PARTS):
        raise argparse.ArgumentTypeError(f"must be some of {','.join(PARTS)}")
    return parts


def _config(arguments: argparse.Namespace) -> TrainingConfig:
    values: dict[str, Any] = read_recipe(arguments.recipe) if arguments.recipe else {}
    names = {field.name for field in dataclasses.fields(TrainingConfig)} | {"preset"}
    values |= {name: value for name, value in vars(arguments).items() if name in names and value is not None}
    return TrainingConfig.preset(values.pop("preset", "hybrid"), **values)


def _check_output(path: Path, endings: tuple[str, ...], may_replace: bool) -> None:
    """Now, not after the training."""
    if path.suffix.lower() not in endings or path.is_dir():
        raise FernmarkError(f"{path}: must be a file ending in {' or '.join(endings)}")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise FernmarkError(f"{path.parent}: no such folder, or it cannot be written to")
    if path.exists() and not may_replace:
        raise FernmarkError(f"{path} exists: add --force to replace it")
