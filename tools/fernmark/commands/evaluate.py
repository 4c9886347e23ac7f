"""`fernmark evaluate`."""

import argparse
import json
from pathlib import Path

from edgeruntime import FernmarkError, load_model
from edgeruntime.daemon import settings
from edgeruntime.errors import require
from edgeruntime.files import write_atomically
from edgeruntime.inference.starts import MAX_STARTS
from fernmark.commands.data_flags import add_data_flags, read_data
from fernmark.report import figure_rows, html_report
from fernmark_trainer.evaluation import evaluate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_flags(parser, with_scheme=False)
    settings.add_flags(parser, ("model", "backend"))
    parser.add_argument(
        "--starts", type=int, choices=range(1, MAX_STARTS + 1), metavar="N", help="default: the model's, usually 5"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the error curve (.png, .svg or .pdf)")
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="write a page with the curve and the worst faces"
    )


def run(arguments: argparse.Namespace) -> None:
    chosen = settings.from_arguments(arguments)
    if arguments.report and arguments.report.suffix.lower() not in (".html", ".htm"):
        raise FernmarkError(f"{arguments.report}: --report must end in .html")
    evaluation = evaluate(load_model(chosen.model, chosen.backend), read_data(arguments), arguments.starts)
    figures = evaluation.figures()
    if arguments.plot:
        plots = require("fernmark.plots", "train", "--plot")
        plots.save(plots.error_curve(evaluation.errors, figures["error_unit"]), arguments.plot)
    if arguments.report:
        names = ", ".join(path.absolute().name for path in arguments.data)
        title = f"{chosen.model.name if chosen.model else 'The packaged model'} on {names}"
        write_atomically(arguments.report, html_report(evaluation, title))
    # Last, so that a reader who stops early, like `head`, does not cost the files.
    print(
        json.dumps(figures, indent=2)
        if arguments.json
        else "\n".join(f"{name:45}{value:>8}" for name, value in figure_rows(figures))
    )
