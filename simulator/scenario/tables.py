"""A table that the terminal, Markdown, CSV and the pages can all show."""

from __future__ import annotations

from typing import Literal

import msgspec

Cell = str | int | float | bool | None
ColumnKind = Literal["text", "number", "money", "percent", "node", "workload", "pod"]


class Column(msgspec.Struct, frozen=True):
    """`money` is in dollars and `percent` runs to 100. In either, and in `number`, None is shown as unknown."""

    name: str
    kind: ColumnKind = "text"


class Table(msgspec.Struct, frozen=True):
    title: str
    columns: list[Column]
    rows: list[list[Cell]]
    note: str = ""


def table(title: str, columns: dict[str, ColumnKind], rows: list[list[Cell]], note: str = "") -> Table:
    return Table(title, [Column(name, kind) for name, kind in columns.items()], rows, note)
