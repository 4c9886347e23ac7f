"""The JSON Lines and tables that the settings ask for, and which of them is printed. `detect` shares them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from edgeruntime.daemon.notify import stdout_is_discarded, stdout_is_journal
from edgeruntime.daemon.settings import TEXT_OUTPUTS, Settings, flag
from edgeruntime.errors import FernmarkError
from edgeruntime.inference.model import Model
from edgeruntime.sinks.base import Sink
from edgeruntime.sinks.jsonl import JsonLines
from edgeruntime.sinks.lines import Format, Lines, LinesFile

LIVE_FILE_MB = 100


class TextOutput(NamedTuple):
    setting: str  # one of TEXT_OUTPUTS
    file: Path | None  # None for standard output


def text_outputs(settings: Settings, is_service: bool = False) -> list[TextOutput]:
    """A service's standard output, which is the journal or nothing, gets lines only if it is asked to."""
    files = settings.text_files
    printed = [name for name in TEXT_OUTPUTS if getattr(settings, name) and name not in files]
    by_default = not (files or printed or is_service)
    if settings.stdout is False:
        printed = []
    elif (settings.stdout or by_default) and "jsonl" not in printed:
        printed.append("jsonl")
    if len(printed) > 1:
        table = next(name for name in printed if name != "jsonl")
        raise FernmarkError(f"{flag(table)} - needs standard output to itself: give it a file")
    return [*(TextOutput(name, file) for name, file in files.items()), *(TextOutput(name, None) for name in printed)]


def daemons_text_outputs(settings: Settings) -> list[TextOutput]:
    return text_outputs(settings, stdout_is_journal() or stdout_is_discarded())


def prints(outputs: list[TextOutput]) -> bool:
    return any(output.file is None for output in outputs)


def size_cap(megabytes: float | None, live: Callable[[], bool]) -> Callable[[], int | None]:
    """In bytes. Only a live source has one by default."""
    return lambda: round((megabytes or LIVE_FILE_MB) * 1e6) if megabytes or live() else None


def open_text_output(
    output: TextOutput,
    settings: Settings,
    model: Model,
    live: Callable[[], bool] = lambda: False,
    *,
    batch: bool = False,
    photographs: bool = False,
) -> Sink:
    format: Format
    if output.setting == "jsonl":
        format, megabytes = JsonLines(settings.fields), settings.jsonl_max_mb
    else:
        from edgeruntime.sinks.tables import EventTable, FaceTable  # only when asked for, to keep the start quick

        format = FaceTable(model, settings.fields, photographs) if output.setting == "csv" else EventTable()
        megabytes = settings.csv_max_mb
    if output.file:
        return LinesFile(output.file, format, size_cap(megabytes, live), live, batch)
    sink = Lines(1, "standard output", format, live, batch)
    sink.name = "stdout"
    return sink
