"""A table as a spreadsheet saves it: any common separator, titles above the header, notes and gaps below it."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable
from typing import NamedTuple

from simulator.errors import InputError

_MOST_TITLE_ROWS = 30


class Sheet(NamedTuple):
    headings: dict[str, str]
    """As written, by column."""
    rows: list[tuple[int, dict[str, str]]]
    """Each with its line number."""
    delimiter: str


def read_sheet(text: str, columns_of: Callable[[list[str]], dict[str, int]]) -> Sheet | None:
    """`columns_of` gives the position of each column that a row names, or nothing if that row is not the header."""
    text = text.lstrip("\ufeff").replace("\0", "").rstrip("\x1a")
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip().strip("\u200b") for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise InputError(str(error), field=f"line {reader.line_num}", fix="Save it as CSV again.") from None
        for position, (_, header) in enumerate(lines[:_MOST_TITLE_ROWS]):
            if columns := columns_of(header):
                headings = {column: header[at] for column, at in columns.items()}
                return Sheet(headings, _rows(lines[position + 1 :], header, columns), delimiter)
    return None


def _rows(
    lines: list[tuple[int, list[str]]], header: list[str], columns: dict[str, int]
) -> list[tuple[int, dict[str, str]]]:
    rows = []
    for line, cells in lines:
        if cells == header or (not any(cells[1:]) and len(cells) != len(header)):
            continue
        if any(cells[len(header) :]):
            fix = "Put quotes around values that hold the separator, such as a decimal comma."
            raise InputError("has more cells than the header", field=f"line {line}", fix=fix)
        rows.append((line, {column: cells[at] for column, at in columns.items() if at < len(cells)}))
    return rows
