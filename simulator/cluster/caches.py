"""Decorators that keep a function's result for as long as the cluster leaves it true."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from operator import attrgetter
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from simulator.cluster.columns import Ints
from simulator.cluster.state import Cluster

P = ParamSpec("P")
R = TypeVar("R")

_RESULTS_KEPT, _COLUMNS_KEPT = 4096, 16
_MOST_ONE_BY_ONE = 8
_MISSING: Any = object()


def cached_on(*kinds: str) -> Callable[[Callable[Concatenate[Cluster, P], R]], Callable[Concatenate[Cluster, P], R]]:
    """For `function(cluster, *hashable arguments)`: forget its results when an object of one of these kinds changes.

    Callers share the result, so they must not change it.
    """

    def decorate(function: Callable[Concatenate[Cluster, P], R]) -> Callable[Concatenate[Cluster, P], R]:
        @wraps(function)
        def cached(cluster: Cluster, /, *args: P.args, **kwargs: P.kwargs) -> R:
            assert not kwargs
            results = cluster._caches.get(function)
            if results is None:
                results = cluster._caches[function] = {}
                for kind in kinds:
                    cluster._caches_by_kind.setdefault(kind, []).append(results)
            result: R = results.get(args, _MISSING)
            if result is _MISSING:
                if len(results) >= _RESULTS_KEPT:
                    results.clear()
                result = results[args] = function(cluster, *args, **kwargs)
            return result

        return cached

    return decorate


class Numbers(NamedTuple):
    """What differs between computing with whole columns and with one row, where Python is much quicker than NumPy."""

    view: Callable[[NDArray[Any]], Any]
    least: Callable[[Any, Any], Any]
    most: Callable[[Any, Any], Any]


_OF_COLUMNS = Numbers(np.asarray, np.minimum, np.maximum)
_OF_ONE_ROW = Numbers(attrgetter("data"), lambda a, b: a if a < b else b, lambda a, b: a if a > b else b)
Formula = Callable[[Any], Any]
"""Of one row, an array of them or a slice, so it is written with operators that suit all. Its values are truncated."""


class PerRow(Generic[P]):
    """Decorates `function(cluster, numbers, *hashable arguments)`, a Formula of a node's resources alone."""

    def __init__(self, function: Callable[Concatenate[Cluster, Numbers, P], Formula]) -> None:
        self._formula = cached_on("Node")(function)

    def column(self, cluster: Cluster, /, *args: P.args, **kwargs: P.kwargs) -> Ints:
        """Only the rows that changed since the last call are computed again."""
        kept, nodes = cluster._caches.setdefault(self, {}), cluster.nodes
        values, log, seen = kept.get(args, (None, None, 0))
        behind = len(nodes.touched) - seen
        if log is not nodes.touched or behind > _MOST_ONE_BY_ONE + nodes.size // 16:
            if len(kept) >= _COLUMNS_KEPT:
                del kept[next(iter(kept))]
            values = nodes.zeros()
            values[:] = self._formula(cluster, _OF_COLUMNS, *args, **kwargs)(slice(None))
        elif behind > _MOST_ONE_BY_ONE:
            rows = np.array(log[seen:], np.intp)
            values[rows] = self._formula(cluster, _OF_COLUMNS, *args, **kwargs)(rows)
        elif behind:
            formula = self.of_one_row(cluster, *args, **kwargs)
            for row in set(log[seen:]):
                values[row] = formula(row)
        kept[args] = values, nodes.touched, len(nodes.touched)
        result: Ints = values
        return result

    def of_one_row(self, cluster: Cluster, /, *args: P.args, **kwargs: P.kwargs) -> Formula:
        """It follows the pods that come and go, until a node changes."""
        return self._formula(cluster, _OF_ONE_ROW, *args, **kwargs)
