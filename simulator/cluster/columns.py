"""Arrays with one entry for each row of the node table."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]
Rows = NDArray[np.intp]

FEW_ROWS = 64
# An array is quickly built again from few rows, and fresh memory is slow.
_SPARSE_KEPT, _FULLER_KEPT = 16, 256


class SparseColumn:
    """A count for each node, mostly zero. Its array form is built on demand and then kept up to date."""

    __slots__ = ("by_row", "dense")

    def __init__(self) -> None:
        self.by_row: dict[int, int] = {}
        self.dense: Ints | None = None

    def add(self, row: int, by: int) -> None:
        if count := self.by_row.get(row, 0) + by:
            self.by_row[row] = count
        else:
            del self.by_row[row]
        if self.dense is not None:
            self.dense[row] = count

    def __bool__(self) -> bool:
        return bool(self.by_row)


class DenseColumns:
    """Bounds how many sparse columns hold an array, so that memory does not grow with the number of selectors."""

    def __init__(self) -> None:
        self._sparse, self._fuller = deque[SparseColumn](), deque[SparseColumn]()

    def of(self, column: SparseColumn, size: int) -> Ints:
        if column.dense is None:
            holders, most = (
                (self._fuller, _FULLER_KEPT) if len(column.by_row) > FEW_ROWS else (self._sparse, _SPARSE_KEPT)
            )
            if len(holders) >= most:
                holders.popleft().dense = None
            holders.append(column)
            column.dense = np.zeros(size, np.int64)
            if column.by_row:
                column.dense[list(column.by_row)] = list(column.by_row.values())
        return column.dense

    def clear(self) -> None:
        for holders in (self._sparse, self._fuller):
            while holders:
                holders.pop().dense = None


class LabelColumn:
    """One label's value on every node, interned. Code 0 means that the node lacks the label."""

    __slots__ = ("code_of", "codes", "values")

    def __init__(self, by_row: Sequence[str | None]) -> None:
        self.values = list(dict.fromkeys([None, *by_row]))
        self.code_of = {value: code for code, value in enumerate(self.values)}
        self.codes: Rows = np.fromiter(map(self.code_of.__getitem__, by_row), np.intp, len(by_row))

    def set(self, row: int, value: str | None) -> None:
        code = self.code_of.get(value)
        if code is None:
            code = self.code_of[value] = len(self.values)
            self.values.append(value)
        self.codes[row] = code

    def value(self, row: int) -> str | None:
        return self.values[int(self.codes[row])]

    def totals(self, per_node: Ints) -> Ints:
        """Sums by domain, indexed by code."""
        rows = (per_node != 0).nonzero()[0]  # mostly few
        return np.bincount(self.codes.take(rows), per_node.take(rows), len(self.values)).astype(np.int64)


def levelled(room: Ints, total: int, rank: Ints) -> Ints:
    """`total` replicas, each on the node with most room left for them."""
    low, high = 0, int(room.max())
    while low < high:
        level = (low + high) // 2
        low, high = (low, level) if np.maximum(room - level, 0).sum() <= total else (level + 1, high)
    counts = np.maximum(room - low, 0)
    rows = np.flatnonzero(room >= max(low, 1))
    counts[rows[np.argsort(rank[rows])][: total - int(counts.sum())]] += 1
    return counts


def alike_rows(among: Mask, columns: Sequence[Ints | Mask]) -> Iterator[tuple[tuple[int, ...], Rows]]:
    """The rows that agree in every column, with their values. For few values, this is quicker than sorting."""
    left = among.copy()
    while len(left) and left[row := left.argmax()]:
        values, alike = tuple([column.item(row) for column in columns]), left.copy()
        for column, value in zip(columns, values, strict=True):
            alike &= column == value
        yield values, alike.nonzero()[0]
        left ^= alike
