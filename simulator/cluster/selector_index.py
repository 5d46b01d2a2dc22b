"""Finds the selectors that match a set of labels without trying them all."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Generic, TypeVar

from simulator.kube.selectors import Selector

T = TypeVar("T")


class SelectorIndex(Generic[T]):
    """Each selector is filed under one label that it insists on, or else tried every time."""

    def __init__(self) -> None:
        self._anchored: dict[tuple[str, str], list[tuple[Selector, T]]] = {}
        self._loose: list[tuple[Selector, T]] = []

    def add(self, selector: Selector, item: T) -> None:
        anchors = [[(r.key, value) for value in set(r.values)] for r in selector.requirements if r.operator == "In"]
        if not anchors:
            self._loose.append((selector, item))
            return
        for label in min(anchors, key=lambda labels: sum(len(self._anchored.get(each, ())) for each in labels)):
            self._anchored.setdefault(label, []).append((selector, item))

    def matching(self, labels: Mapping[str, str]) -> list[T]:
        """In no particular order."""
        found = [item for selector, item in self._loose if selector.matches(labels)] if self._loose else []
        for label in labels.items():
            if filed := self._anchored.get(label):
                found += [item for selector, item in filed if selector.matches(labels)]
        return found
