"""Pods by shape, label and owner, and running counts by selector, so that no placement scans all pods."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from operator import attrgetter
from typing import Any, TypeVar

import msgspec

from simulator.cluster.columns import SparseColumn
from simulator.cluster.selector_index import SelectorIndex
from simulator.grouping import Lazy, grouped
from simulator.kube.pod import Pod
from simulator.kube.selectors import Selector
from simulator.kube.shape import Rule, Shape

NO_ROW = -1
_FEW_SHAPES = 8
K = TypeVar("K", bound=Hashable)
_namespace = attrgetter("namespace")


class Query(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """A set of pods. `namespaces` is None for all of them."""

    selector: Selector
    namespaces: frozenset[str] | None
    with_terminating: bool = True

    def matches(self, shape: Shape) -> bool:
        return (self.namespaces is None or shape.namespace in self.namespaces) and self.selector.matches(shape.labels)


class PodIndex:
    """Each lookup and count is made when it is first asked for, and kept up to date from then on."""

    def __init__(self, at_start: Mapping[Shape, dict[str, Pod]], row_of: Callable[[Pod], int]) -> None:
        self._row_of = row_of
        self.members = dict(at_start)
        """A shape stays listed once seen. Its mapping is the snapshot's own until one of its pods changes."""
        self._own_members = Lazy(self._copy_members)
        """For writing to."""
        self._lookups: dict[Callable[[Shape], Any], dict[Any, list[Shape]]] = {}
        self._columns: dict[Query | Rule, SparseColumn] = {}
        self._queries: SelectorIndex[Query] = SelectorIndex()
        self._counted_in: dict[Shape, list[tuple[SparseColumn, bool]]] = {}
        """With whether each column counts terminating pods."""
        self._holding: dict[Rule, list[Shape]] = {}
        self.rules: SelectorIndex[Rule] = SelectorIndex()
        """Every affinity rule seen."""
        self.lowest_priority: int = min(map(attrgetter("priority"), at_start), default=2**31)
        """Of the pods ever seen."""
        for shape in at_start:
            if shape.spec.affinity:
                self._list_rules(shape)

    @property
    def namespaces(self) -> Collection[str]:
        return self.by(_namespace)

    def by(self, trait: Callable[[Shape], K]) -> Mapping[K, list[Shape]]:
        """The shapes by a trait that never changes. Pass an equal function each time."""
        if (lookup := self._lookups.get(trait)) is None:
            lookup = self._lookups[trait] = grouped(self.members, trait)
        return lookup

    def owned_by(self, namespace: str, kind: str, name: str) -> Sequence[Shape]:
        return self.by(_owner).get((namespace, kind, name), ())

    def shapes(self, query: Query) -> list[Shape]:
        options: list[Sequence[Collection[Shape]]] = [
            [self.by(_Label(r.key)).get(value, []) for value in set(r.values)]
            for r in query.selector.requirements
            if r.operator == "In"
        ]
        narrowest = min(options or [[self.members]], key=_size)
        if query.namespaces is not None and _size(narrowest) > _FEW_SHAPES:
            narrowest = min(narrowest, [self.by(_namespace).get(name, []) for name in query.namespaces], key=_size)
        return [shape for shapes in narrowest for shape in shapes if query.matches(shape)]

    def per_node(self, query: Query) -> SparseColumn:
        if (column := self._columns.get(query)) is None:
            column = self._columns[query] = self._counted(self.shapes(query), query.with_terminating)
            self._queries.add(query.selector, query)
        return column

    def holders(self, rule: Rule) -> SparseColumn:
        """How many pods on each node hold the rule."""
        if (column := self._columns.get(rule)) is None:
            column = self._columns[rule] = self._counted(self._holding.get(rule, ()), with_terminating=True)
        return column

    # What follows is for Cluster alone.

    def _copy_members(self, shape: Shape) -> dict[str, Pod]:
        if shape not in self.members:
            self._register(shape)
        own = self.members[shape] = dict(self.members.get(shape, ()))
        return own

    def _count(self, pod: Pod, row: int, by: int) -> None:
        for column, with_terminating in self._counted_in.get(pod.shape, ()):
            if with_terminating or pod.deleted is None:
                column.add(row, by)

    def _count_on(self, rows: Sequence[int], shape: Shape, by: int) -> None:
        """For a pod on each row that is not terminating."""
        for column, _ in self._counted_in.get(shape, ()):
            for row in rows:
                column.add(row, by)

    def _counted(self, shapes: Sequence[Shape], with_terminating: bool) -> SparseColumn:
        column = SparseColumn()
        for shape in shapes:
            self._counted_in.setdefault(shape, []).append((column, with_terminating))
            for pod in self.members[shape].values():
                if pod.node and (row := self._row_of(pod)) != NO_ROW and (with_terminating or pod.deleted is None):
                    column.add(row, 1)
        return column

    def _register(self, shape: Shape) -> None:
        self.lowest_priority = min(self.lowest_priority, shape.priority)
        for trait, lookup in self._lookups.items():
            lookup.setdefault(trait(shape), []).append(shape)
        self._list_rules(shape)
        if self._columns:
            queries = [each for each in self._queries.matching(shape.labels) if each.matches(shape)]
            counted = [(self._columns[each], each.with_terminating) for each in queries]
            self._counted_in[shape] = counted + [(self._columns[r], True) for r in shape.rules if r in self._columns]

    def _list_rules(self, shape: Shape) -> None:
        for rule in shape.rules:
            if not (holding := self._holding.setdefault(rule, [])):
                self.rules.add(rule.term.selector, rule)
            holding.append(shape)


def _size(lists: Sequence[Collection[Shape]]) -> int:
    return sum(map(len, lists))


def _owner(shape: Shape) -> tuple[str, str, str] | None:
    return (shape.namespace, shape.owner.kind, shape.owner.name) if shape.owner else None


def owner_kind(shape: Shape) -> str:
    return shape.owner.kind if shape.owner else ""


class _Label(msgspec.Struct, frozen=True):
    key: str

    def __call__(self, shape: Shape) -> str | None:
        return shape.labels.get(self.key)
