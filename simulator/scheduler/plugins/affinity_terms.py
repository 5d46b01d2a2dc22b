"""Which pods an affinity term is about, from the side of the incoming pod and of the pods already placed."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from simulator.cluster import Cluster, Query, SparseColumn
from simulator.cluster.namespaces import namespace_labels, namespaces_matching
from simulator.kube.pod import Pod
from simulator.kube.releases import Since
from simulator.kube.shape import Rule, Shape, Term


def incoming_query(cluster: Cluster, term: Term) -> Query:
    by_label = term.namespace_selector
    if by_label is None:
        return Query(term.selector, term.namespaces)
    # Later schedulers also try an incoming pod's namespace selector on no labels at all.
    tries_no_labels = cluster.release.minor >= Since.NEGATIVE_NAMESPACE_SELECTOR_MATCHES_ALL
    if not by_label.requirements or (tries_no_labels and by_label.matches({})):
        return Query(term.selector, None)
    return Query(term.selector, term.namespaces | namespaces_matching(cluster, by_label))


def all_of(queries: Iterable[Query]) -> Query:
    def both(a: Query, b: Query) -> Query:
        if a.namespaces is None or b.namespaces is None:
            return Query(a.selector & b.selector, b.namespaces if a.namespaces is None else a.namespaces)
        return Query(a.selector & b.selector, a.namespaces & b.namespaces)

    return reduce(both, queries)


def _covers_namespace(cluster: Cluster, term: Term, namespace: str) -> bool:
    by_label = term.namespace_selector
    return namespace in term.namespaces or bool(by_label and by_label.matches(namespace_labels(cluster, namespace)))


def is_about(cluster: Cluster, term: Term, shape: Shape) -> bool:
    """Whether a placed pod's term matches pods of this shape."""
    return _covers_namespace(cluster, term, shape.namespace) and term.selector.matches(shape.labels)


def rules_about(cluster: Cluster, shape: Shape) -> list[tuple[Rule, SparseColumn]]:
    """The rules of placed pods that match this shape, each with how many pods on each node hold it."""
    index = cluster.pod_index
    rules = (
        rule for rule in index.rules.matching(shape.labels) if _covers_namespace(cluster, rule.term, shape.namespace)
    )
    return [(rule, holders) for rule in rules if (holders := index.holders(rule)).by_row]


def pods_in_domain(cluster: Cluster, column: SparseColumn, key: str, row: int) -> list[Pod]:
    """All pods of the first node, by name, that the column counts in this row's domain."""
    codes = cluster.nodes.label(key).codes
    rows = [row] if row in column.by_row else [other for other in column.by_row if codes[other] == codes[row]]
    return cluster.pods_on(min(cluster.nodes.at(other).name for other in rows))
