"""`fernmark convert`."""

import argparse
import dataclasses
import os
import re
from pathlib import Path

from edgeruntime import FernmarkError, ModelFormatError
from edgeruntime.daemon.command import log
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.fmk import read_model, write_model
from edgeruntime.model.scheme import Scheme
from edgeruntime.model.validation import validate
from fernmark.convert.check import compare
from fernmark.convert.dlib_file import read_predictor
from fernmark.convert.from_dlib import from_dlib
from fernmark.convert.shrink import MIN_RANK, keep_points, shrink
from fernmark_trainer.datasets import Dataset, load_dataset
from fernmark_trainer.models.npz import read_npz, write_npz
from fernmark_trainer.models.quantise import shaped_like_integers

DLIB_BYTES = 6_900_000  # unless the user says how to shrink it


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN", help="a .fmk, an .npz, or dlib's .dat or .dat.bz2")
    parser.add_argument("target", type=Path, metavar="OUT", help="a .fmk or an .npz")
    parser.add_argument(
        "--bits", type=int, choices=range(2, 9), metavar="N", help="at most this many for a coefficient, 2 to 8"
    )
    parser.add_argument(
        "--rank", type=int, metavar="N", help=f"at most this many coefficients in a leaf, from {MIN_RANK}"
    )
    parser.add_argument("--max-size", type=_size, metavar="SIZE", help="the largest file, such as 1.5MB or 800kB")
    parser.add_argument(
        "--points", metavar="LIST", help="report only these landmarks: from 0, like 30,36-47, or parts, like eyes"
    )
    parser.add_argument(
        "--check", type=Path, nargs="+", metavar="DATA", help="print error, size and speed before and after"
    )
    parser.add_argument(
        "--images", type=Path, metavar="DIR", help="where that data's pictures are, if not beside the labels"
    )
    parser.add_argument("--scheme", metavar="NAME", help="for a dlib predictor: a built-in scheme or a TOML file")
    parser.add_argument("--license", metavar="TEXT", help="for a dlib predictor: its terms, stored in the model")
    parser.add_argument("--force", action="store_true", help="replace OUT if it exists")


def run(arguments: argparse.Namespace) -> None:
    source, target = arguments.source, arguments.target
    is_dlib = source.suffix.lower() in (".dat", ".bz2")
    _check_arguments(arguments, is_dlib)
    data = load_dataset(*arguments.check, images=arguments.images) if arguments.check else None
    before = _read(arguments, data) if is_dlib else read_any_model(source)

    after = before
    if arguments.points:
        after = keep_points(after, _points(arguments.points, before.reported_scheme))
    limits = arguments.bits, arguments.rank, arguments.max_size
    if is_dlib and not any(limits):
        limits = None, None, DLIB_BYTES
    if any(limits) or target.suffix.lower() == ".fmk":
        after = shrink(after, *limits)
    comparison = compare(before, source.stat().st_size, after, data) if data else None
    if target.suffix.lower() == ".fmk":
        write_model(after, target)
    else:
        write_npz(after, target)
    log.info("wrote %s, %.2f MB", target, target.stat().st_size / 1e6)
    if comparison:
        print(comparison)


def read_any_model(path: Path) -> ModelData:
    """A checked model from a .fmk or an .npz. The stages of an .npz may be floats."""
    if path.suffix.lower() != ".npz":
        return read_model(path)
    model = read_npz(path)
    try:
        validate(model.with_stages(lambda own: tuple(map(shaped_like_integers, own.stages))))
    except ModelFormatError as error:
        raise ModelFormatError(f"{path}: {error}") from None
    return model


def _read(arguments: argparse.Namespace, data: Dataset | None) -> ModelData:
    model = from_dlib(read_predictor(arguments.source), arguments.scheme, data)
    try:
        validate(dataclasses.replace(model, stages=tuple(map(shaped_like_integers, model.stages))), limit_memory=False)
    except ModelFormatError as error:
        raise ModelFormatError(f"{arguments.source}: beyond what a .fmk can hold: {error}") from None
    return dataclasses.replace(
        model, metadata=model.metadata | ({"license": arguments.license} if arguments.license else {})
    )


def _check_arguments(arguments: argparse.Namespace, is_dlib: bool) -> None:
    source, target = arguments.source, arguments.target
    if not is_dlib and source.suffix.lower() not in (".fmk", ".npz"):
        raise FernmarkError(f"{source}: IN must end in .fmk, .npz, .dat or .dat.bz2")
    if target.suffix.lower() not in (".fmk", ".npz") or target.is_dir():
        raise FernmarkError(f"{target}: OUT must be a file ending in .fmk or .npz")
    if os.path.lexists(target) and not arguments.force:
        raise FernmarkError(f"{target} exists: add --force to replace it")
    if not target.parent.is_dir():
        raise FernmarkError(f"{target.parent}: no such folder")
    if arguments.rank is not None and arguments.rank < MIN_RANK:
        raise FernmarkError(f"--rank must be at least {MIN_RANK}")
    if not is_dlib and (arguments.scheme or arguments.license):
        raise FernmarkError("--scheme and --license are for dlib's files; other models have their own")


def _size(written: str) -> int:
    """A bare number below 1,000 is megabytes; no model is so few bytes."""
    match = re.fullmatch(
        r"\s*([0-9]{1,12}(?:\.[0-9]*|,[0-9]{1,2})?|\.[0-9]+)\s*(?:([kmg])(i?)b?|(b|bytes)?)\s*", written.lower()
    )
    if not match or not (value := float(match[1].replace(",", "."))):
        raise argparse.ArgumentTypeError("must be a size like 1.5MB or 800kB")
    unit = match[2] or ("m" if value < 1000 and not match[4] else " ")
    return max(round(value * (1024 if match[3] else 1000) ** " kmg".index(unit)), 1)


def _points(written: str, scheme: Scheme) -> list[int]:
    parts = {name.lower(): points for name, points in scheme.points_by_part().items()}
    parts |= {
        name: sorted(eye) for name, eye in (("left_eye", scheme.left_eye), ("right_eye", scheme.right_eye)) if eye
    }
    points: list[int] = []
    for word in re.findall(r"[^\s,;]+", re.sub(r"\s*[-\u2013]\s*", "-", written.lower())):
        span = re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", word)
        if span and int(span[1]) <= int(span[2] or span[1]) < scheme.points:
            points += range(int(span[1]), int(span[2] or span[1]) + 1)
        elif word.replace("-", "_") in parts:
            points += parts[word.replace("-", "_")]
        else:
            names = f", or one of {', '.join(parts)}" if parts else ""
            raise FernmarkError(
                f"--points: {word!r} is not a landmark or rising range from 0 to {scheme.points - 1}{names}"
            )
    if not points:
        raise FernmarkError("--points names no landmark")
    return list(dict.fromkeys(points))
