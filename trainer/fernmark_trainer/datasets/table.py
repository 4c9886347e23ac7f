"""CSV tables with a row for each picture or face, as people and spreadsheets save them."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from edgeruntime.files import read_text
from fernmark_trainer.datasets.context import MAX_LABEL_BYTES

_PICTURE_COLUMNS = ("image", "filename", "file", "picture", "imagename", "imagepath", "path", "name")
_HEADER_LINES = 50
_NOT_THE_NAME = re.compile(r"[\s_(\[]+(deg|degrees|px|pixels)[)\]]?$|[^a-z0-9]")  # a unit, spaces and punctuation


@dataclass(frozen=True)
class Row:
    line: int  # from 1
    columns: tuple[str, ...]  # the header's names in lower case, with only their letters and digits
    cells: list[str]

    @property
    def picture(self) -> str:
        """The picture's name, as it is written."""
        return self._cell(next(name for name in _PICTURE_COLUMNS if name in self.columns))

    def __getitem__(self, column: str) -> str:
        """The cell, or "" if the table has no such column. Raises ValueError if the row does not fit the header."""
        if any(self.cells[len(self.columns) :]):
            raise ValueError("more cells than the header has (are there decimal commas or lists without quotes?)")
        return self._cell(column) if column in self.columns else ""

    def _cell(self, column: str) -> str:
        return (self.cells[self.columns.index(column) :] or [""])[0]


def read_table(path: Path, *layouts: str, expected: str) -> list[Row]:
    """The rows below the header, without empty ones. Raises ValueError or FernmarkError.

    A layout is column names with spaces between them, such as "hidden shut". The header is the first line that has a
    column of pictures and all the columns of any one layout. `expected` says which those are, for the message.
    """
    text = read_text(path, MAX_LABEL_BYTES)
    delimiter, header = _find_header(text, layouts, expected)
    return [
        Row(line, header.columns, cells)
        for line, cells in _lines(text, delimiter)
        if line > header.line and cells != header.cells and any(cells)
    ]


def parse_indices(cell: str) -> list[int]:
    """Point numbers, as in "4 5 6", "4;5;6" or "[4, 5, 6]". Raises ValueError."""
    words = re.findall(r"[^\s,;|\[\]()]+", cell)
    if wrong := [word for word in words if not re.fullmatch(r"[0-9]{1,6}(\.0)?", word)]:
        raise ValueError(f"{wrong[0][:40]!r} is not a point's number: list them with spaces between, as in 48 49 50")
    return [int(word.removesuffix(".0")) for word in words]


def _lines(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None


def _find_header(text: str, layouts: tuple[str, ...], expected: str) -> tuple[str, Row]:
    """The delimiter and the header."""
    top = "\n".join(text.split("\n", _HEADER_LINES)[:_HEADER_LINES])
    for delimiter in ",;\t| ":
        for line, cells in _lines(top, delimiter):
            columns = tuple(_NOT_THE_NAME.sub("", cell.lower()) for cell in cells)
            picture = next((name for name in _PICTURE_COLUMNS if name in columns), None)
            read = [name for layout in layouts if set(layout.split()) <= set(columns) for name in layout.split()]
            if picture and read:
                if twice := [name for name in (picture, *read) if columns.count(name) > 1]:
                    raise ValueError(f"two columns are called {twice[0]}")
                return delimiter, Row(line, columns, cells)
    raise ValueError(f"no header line: it must name the columns {expected}")
