"""Nodes as rows of columns. Rows are in no order and some are vacant: mask with `present`, and order by `rank`."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from simulator.cluster.columns import FEW_ROWS, DenseColumns, Ints, LabelColumn, Mask, Rows, SparseColumn
from simulator.grouping import Lazy, grouped
from simulator.kube.node import Node
from simulator.kube.quantity import CPU, MEMORY, PODS, to_amounts
from simulator.kube.selectors import NodeSelector, NodeSelectorTerm, Requirement, Selector
from simulator.kube.shape import Shape
from simulator.kube.taints import Taint

_TOUCHES_KEPT = 4096


class NodeTable:
    """Read-only outside the cluster package, arrays included."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.size = len(nodes)
        self._nodes: list[Node | None] = list(nodes)
        self._names = [node.name for node in nodes]
        self.row_of = {name: row for row, name in enumerate(self._names)}
        self.present: Mask = np.ones(self.size, np.bool_)
        self.cordoned: Mask = np.array([node.spec.unschedulable for node in nodes], np.bool_)
        self.down: Mask = np.array([node.is_down for node in nodes], np.bool_)
        self._taint_sets: dict[tuple[Taint, ...], int] = {(): 0}
        self._taint_codes: Rows = np.array([self._taint_code(node) for node in nodes], np.intp)
        self._allocatable: dict[str, Ints] = {}
        self._requested: dict[str, Ints] = {}
        self.non_zero: dict[str, Ints] = {CPU: self.zeros(), MEMORY: self.zeros()}
        """Requests as scoring counts them, with defaults for containers that set none."""
        self._views = Lazy[str, memoryview](lambda resource: self.requested(resource).data)
        """Through these, one row is written several times as fast."""
        self._non_zero_views = [column.data for column in self.non_zero.values()]
        self._labels: dict[str, LabelColumn] = {}
        self._images: dict[str, dict[int, int]] | None = None
        self._vacant: list[int] = []
        self._rank: Ints | None = None
        self._ranked: list[str] = []
        self.in_name_order = True
        """Until a node is added, a lower row is an earlier name."""
        self._dense = DenseColumns()
        self.touched: list[int] = []
        """Rows whose resources changed, oldest first. It becomes a new list when everything must count as changed."""
        for rows in grouped(range(self.size), lambda row: tuple(nodes[row].allocatable.items())).values():
            self._write_allocatable(rows, nodes[rows[0]])

    def __len__(self) -> int:
        return len(self.row_of)

    def __contains__(self, name: str) -> bool:
        return name in self.row_of

    def __getitem__(self, name: str) -> Node:
        return self.at(self.row_of[name])

    def __iter__(self) -> Iterator[Node]:
        """By name."""
        return iter([node for _, row in sorted(self.row_of.items()) if (node := self._nodes[row])])

    def at(self, row: int) -> Node:
        node = self._nodes[row]
        assert node is not None
        return node

    def names(self, mask: Mask) -> list[str]:
        return sorted(self.names_at(np.flatnonzero(mask & self.present).tolist()))

    def names_at(self, rows: Sequence[int]) -> list[str]:
        return [self._names[row] for row in rows]

    def name_at(self, row: int) -> str:
        return self._names[row]

    def zeros(self) -> Ints:
        return np.zeros(self.size, np.int64)

    def mask(self, names: Sequence[str] = ()) -> Mask:
        mask = np.zeros(self.size, np.bool_)
        mask[[self.row_of[name] for name in names if name in self.row_of]] = True
        return mask

    def where(self, test: Callable[[Node], bool]) -> Mask:
        """A loop over the nodes; cache what it gives."""
        return np.array([node is not None and test(node) for node in self._nodes], np.bool_)

    @property
    def rank(self) -> Ints:
        """Each row's place in name order, with no gaps. A live view: copy it to keep it past the next change."""
        if self._rank is None:
            self._rank, self._ranked = self.zeros(), sorted(self.row_of)
            self._rank[[self.row_of[name] for name in self._ranked]] = np.arange(len(self))
        return self._rank

    @property
    def resources(self) -> list[str]:
        return sorted(self._allocatable)

    def allocatable(self, resource: str) -> Ints:
        if resource not in self._allocatable:
            self._allocatable[resource] = self.zeros()
        return self._allocatable[resource]

    def requested(self, resource: str) -> Ints:
        if resource not in self._requested:
            self._requested[resource] = self.zeros()
        return self._requested[resource]

    def free(self, resource: str) -> Ints:
        """Negative on an overcommitted node."""
        return self.allocatable(resource) - self.requested(resource)

    def dense(self, column: SparseColumn) -> Ints:
        """A live view: copy it to keep it past the next change."""
        return self._dense.of(column, self.size)

    def label(self, key: str) -> LabelColumn:
        column = self._labels.get(key)
        if column is None:
            column = self._labels[key] = LabelColumn(
                [node.metadata.labels.get(key) if node else None for node in self._nodes]
            )
        return column

    def domain_totals(self, key: str, column: SparseColumn) -> Ints:
        """For each node, the column's sum over the nodes that share its value of the label; 0 where it has none."""
        label = self.label(key)
        if len(column.by_row) > FEW_ROWS:
            totals = label.totals(self.dense(column))
        else:
            totals = np.zeros(len(label.values), np.int64)
            np.add.at(totals, label.codes[list(column.by_row)], np.array(list(column.by_row.values()), np.int64))
        totals[0] = 0
        return totals.take(label.codes)

    def image_sizes(self, image: str) -> dict[int, int]:
        """The rows that have pulled an image of this name, with its size there."""
        if self._images is None:
            self._images = {}
            for row in self.row_of.values():
                self._list_images(row, self.at(row), True)
        return self._images.get(image, {})

    def by_taints(self, judge: Callable[[tuple[Taint, ...]], int]) -> Ints:
        """`judge` of every node's taints, called once for each distinct list of them."""
        return np.array([judge(taints) for taints in self._taint_sets], np.int64).take(self._taint_codes)

    def meeting(self, requirement: Requirement) -> Mask:
        column = self.label(requirement.key)
        if requirement.operator in ("Gt", "Lt"):
            accepted = np.array([requirement.accepts(value) for value in column.values], np.bool_)
        else:
            accepted = np.full(len(column.values), requirement.operator in ("NotIn", "Exists"))
            for value in (None, *requirement.values):
                if value in column.code_of:
                    accepted[column.code_of[value]] = requirement.accepts(value)
        return accepted.take(column.codes)

    def matching(self, selector: Selector) -> Mask:
        mask = self.present.copy()
        for requirement in selector.requirements:
            mask &= self.meeting(requirement)
        return mask

    def matching_term(self, term: NodeSelectorTerm, fields: bool = True) -> Mask:
        if not (term.match_expressions or term.match_fields):
            return self.mask()
        mask = self.matching(Selector(term.match_expressions))
        for field in term.match_fields if fields else ():
            named = self.mask(field.values if field.key == "metadata.name" else ())
            mask &= named if field.operator == "In" else ~named
        return mask

    def matching_any(self, selector: NodeSelector, fields: bool = True) -> Mask:
        mask = self.mask()
        for term in selector.node_selector_terms:
            mask |= self.matching_term(term, fields)
        return mask

    # What follows is for Cluster alone, which logs every change.

    def _swap(self, name: str, node: Node | None) -> None:
        if name not in self.row_of:
            if not self._vacant:
                self._grow()
            self.row_of[name], self.in_name_order = self._vacant.pop(), False
            self._rank_new(name)
        row = self.row_of[name]
        self._list_images(row, self._nodes[row], False)
        self._list_images(row, node, True)
        self._nodes[row], self._names[row] = node, name
        self.present[row] = node is not None
        self.cordoned[row] = node is not None and node.spec.unschedulable
        self.down[row] = node is not None and node.is_down
        self._taint_codes[row] = self._taint_code(node) if node else 0
        for key, column in self._labels.items():
            column.set(row, node.metadata.labels.get(key) if node else None)
        for amounts in self._allocatable.values():
            amounts[row] = 0
        if node:
            self._write_allocatable(row, node)
        else:
            self._vacant.append(self.row_of.pop(name))
            self._unrank(row)
        self._touch(row)

    def _rank_new(self, name: str) -> None:
        if self._rank is not None:
            self._ranked.insert(place := bisect(self._ranked, name), name)
            self._rank += self._rank >= place
            self._rank[self.row_of[name]] = place

    def _unrank(self, row: int) -> None:
        if self._rank is not None:
            del self._ranked[place := self._rank.item(row)]
            self._rank -= self._rank > place

    def _charge(self, row: int, shape: Shape, by: int) -> None:
        views, (cpu, memory), (cpu_view, memory_view) = self._views, shape.held_non_zero, self._non_zero_views
        for resource, amount in shape.held.items():
            views[resource][row] += by * amount
        views[PODS][row] += by
        cpu_view[row] += by * cpu
        memory_view[row] += by * memory
        self._touch(row)

    def _charge_each(self, rows: Rows, shape: Shape, by: int) -> None:
        """No row may come twice."""
        for resource, amount in (*shape.held.items(), (PODS, 1)):
            self.requested(resource)[rows] += by * amount
        for column, amount in zip(self.non_zero.values(), shape.held_non_zero, strict=True):
            column[rows] += by * amount
        self._touch(*rows.tolist())

    def _charge_all(self, rows: Rows, positions: Rows, shapes: list[Shape]) -> None:
        """For each pod, its row and its shape's position in `shapes`."""

        held, non_zero = [shape.held for shape in shapes], [shape.held_non_zero for shape in shapes]
        charges = [(self.requested(name), [each.get(name, 0) for each in held]) for name in set[str]().union(*held)]
        charges += [(column, [each[at] for each in non_zero]) for at, column in enumerate(self.non_zero.values())]
        for column, amounts in charges:
            np.add.at(column, rows, np.array(amounts, np.int64).take(positions))
        np.add.at(self.requested(PODS), rows, 1)

    def _touch(self, *rows: int) -> None:
        if len(self.touched) >= _TOUCHES_KEPT:
            self.touched = []
        self.touched += rows

    def _list_images(self, row: int, node: Node | None, listed: bool) -> None:
        if self._images is None or node is None:
            return
        for image in node.status.images:
            for name in image.names:
                if listed:
                    self._images.setdefault(name, {}).setdefault(row, image.size_bytes)
                else:
                    self._images[name].pop(row, None)

    def _taint_code(self, node: Node) -> int:
        return self._taint_sets.setdefault(node.spec.taints, len(self._taint_sets))

    def _write_allocatable(self, rows: int | list[int], node: Node) -> None:
        for resource, amount in to_amounts(node.allocatable).items():
            self.allocatable(resource)[rows] = amount

    def _grow(self) -> None:
        extra = 16 + self.size // 8
        self._vacant = list(reversed(range(self.size, self.size + extra)))
        self.size += extra
        self._nodes += [None] * extra
        self._names += [""] * extra
        self.present, self.cordoned = np.pad(self.present, (0, extra)), np.pad(self.cordoned, (0, extra))
        self.down, self._taint_codes = np.pad(self.down, (0, extra)), np.pad(self._taint_codes, (0, extra))
        for columns in (self._allocatable, self._requested, self.non_zero):
            for resource, amounts in columns.items():
                columns[resource] = np.pad(amounts, (0, extra))
        for column in self._labels.values():
            column.codes = np.pad(column.codes, (0, extra))
        self._rank = None
        self._dense.clear()
        self._views.clear()
        self._non_zero_views = [column.data for column in self.non_zero.values()]
        self.touched = []
