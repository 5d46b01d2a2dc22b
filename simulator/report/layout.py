"""What every renderer is given: a verdict, then tables and lists."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from simulator.scenario.result import Gap
from simulator.scenario.tables import Cell, Column, Table
from simulator.scenario.words import listed, money

NUMERIC = ("number", "money", "percent", "change")
MOST_ROWS = 40


@dataclass(frozen=True, slots=True)
class Bullets:
    title: str
    items: list[str]


@dataclass(slots=True)
class Report:
    title: str
    verdict: str
    snapshot_time: datetime | None = None
    sections: list[Table | Bullets] = field(default_factory=list)
    about: str = ""
    """Stands in for the dateline of a report that is about no snapshot."""

    def add(self, *sections: Table | Bullets) -> None:
        """Empty sections are left out."""
        self.sections += [each for each in sections if (each.rows if isinstance(each, Table) else each.items)]

    def add_caveats(self, gaps: list[Gap], warnings: list[str], assumptions: list[str] | None = None) -> None:
        unknowns = [gap.what + f" ({listed(gap.pods)})" * bool(gap.pods) for gap in gaps]
        self.add(
            Bullets("Not modelled", unknowns or ["Nothing was met that is known not to be modelled."]),
            Bullets("Assumptions", assumptions or []),
            Bullets("About the snapshot", warnings),
        )

    @property
    def dateline(self) -> str:
        return self.about or (
            f"Snapshot of {self.snapshot_time:%Y-%m-%d %H:%M %Z}" if self.snapshot_time else "Snapshot of unknown date"
        )


def cell_text(cell: Cell, column: Column) -> str:
    if cell is None:
        return "unknown" if column.kind in NUMERIC else ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, str):
        return cell
    if column.kind == "money":
        return money(cell)
    if column.kind == "change":
        return f"{round(cell, 1):+g}%" if round(cell, 1) else "0%"
    return f"{round(cell, 1):g}%" if column.kind == "percent" else f"{round(cell, 3):,.12g}"


def left_out(table: Table) -> str:
    extra = len(table.rows) - MOST_ROWS
    return f"And {extra:,} more rows, in the JSON." if extra > 0 else ""
