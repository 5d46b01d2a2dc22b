from __future__ import annotations

import msgspec

from simulator.cluster import Cluster, Ints, Mask, Rows, cached_on
from simulator.kube import podspec
from simulator.kube.meta import Document
from simulator.kube.node import Node
from simulator.kube.pod import Pod
from simulator.kube.selectors import NodeSelector, NodeSelectorTerm, Requirement, Selector
from simulator.kube.shape import Shape
from simulator.kube.strict import Strict, convert_strictly
from simulator.scheduler.framework.outcomes import Finding, Rejection
from simulator.scheduler.framework.plugin import NodeProperty, kept_scaled_to_max, scaled_to_max
from simulator.scheduler.framework.replicas import RelativeScore


class _Args(Strict):
    added_affinity: podspec.NodeAffinity = podspec.NodeAffinity()


class NodeAffinity(NodeProperty):
    """Holds a pod to its node selector and node affinity."""

    name = "NodeAffinity"
    runs_on_kubelet = True

    def __init__(self, args: Document) -> None:
        self._added = convert_strictly(args, _Args).added_affinity

    def applies(self, shape: Shape) -> bool:
        return bool(self._added.required or shape.spec.node_selector or shape.node_affinity.required)

    def pre_filter(self, pod: Pod, cluster: Cluster) -> str | Mask | None:
        names = named_nodes(pod.shape)
        if names is None:
            return None
        return cluster.nodes.mask(sorted(names)) if names else "pod affinity terms conflict"

    def filter(self, pod: Pod, cluster: Cluster) -> list[Rejection]:
        rejections = []
        if enforced := self._added.required:
            rejections.append(
                Rejection(
                    ~nodes_selected(cluster, enforced),
                    "node(s) didn't match scheduler-enforced node affinity",
                    explain=lambda row: Finding(f"the scheduler's profile requires {enforced}"),
                    limit="node affinity",
                )
            )
        rejections.append(
            Rejection(
                ~required_nodes(cluster, pod.shape),
                "node(s) didn't match Pod's node affinity/selector",
                explain=lambda row: _mismatch(pod.shape, cluster.nodes.at(row)),
                limit="node affinity",
            )
        )
        return rejections

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Ints | int | None:
        preferred = self._added.preferred + pod.shape.node_affinity.preferred
        return scaled_to_max(_preference(cluster, preferred).take(rows)) if preferred else None

    def replica_scores(self, pod: Pod, cluster: Cluster) -> list[RelativeScore]:
        preferred = self._added.preferred + pod.shape.node_affinity.preferred
        return [kept_scaled_to_max(_preference(cluster, preferred))] if preferred else []


def named_nodes(shape: Shape) -> set[str] | None:
    """The only nodes possible, if every term names some."""
    required, names = shape.node_affinity.required, set[str]()
    if not (required and required.node_selector_terms):
        return None
    for term in required.node_selector_terms:
        lists = [set(f.values) for f in term.match_fields if f.key == "metadata.name" and f.operator == "In"]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names


@cached_on("Node")
def nodes_selected(cluster: Cluster, selector: NodeSelector) -> Mask:
    return cluster.nodes.matching_any(selector)


class Selection(msgspec.Struct, frozen=True, cache_hash=True):
    """What a pod requires of a node's labels and name. Many shapes have the same."""

    selector: Selector
    affinity: NodeSelector | None


@cached_on()
def selection_of(cluster: Cluster, shape: Shape) -> Selection:
    return Selection(Selector.of_labels(shape.spec.node_selector), shape.node_affinity.required)


@cached_on("Node")
def nodes_of(cluster: Cluster, selection: Selection) -> Mask:
    mask = cluster.nodes.matching(selection.selector)
    return mask & nodes_selected(cluster, selection.affinity) if selection.affinity else mask


def required_nodes(cluster: Cluster, shape: Shape) -> Mask:
    return nodes_of(cluster, selection_of(cluster, shape))


@cached_on("Node")
def _preference(cluster: Cluster, terms: tuple[podspec.PreferredNodeTerm, ...]) -> Ints:
    weights = cluster.nodes.zeros()
    for term in terms:
        weights += term.weight * cluster.nodes.matching_term(term.preference)
    return weights


def unmet(term: NodeSelectorTerm, node: Node) -> list[Requirement]:
    missed = [r for r in term.match_expressions if not r.accepts(node.labels.get(r.key))]
    return missed + [r for r in term.match_fields if not r.accepts(node.name)]


def describe_unmet(missed: list[Requirement], node: Node) -> str:
    def found(key: str) -> str:
        value = node.name if key == "metadata.name" else node.labels.get(key)
        return "no such label" if value is None else value

    return ", ".join(f"{requirement} (the node has {found(requirement.key)})" for requirement in missed)


def _mismatch(shape: Shape, node: Node) -> Finding:
    missed = unmet(NodeSelectorTerm(Selector.of_labels(shape.spec.node_selector).requirements), node)
    if required := shape.node_affinity.required:
        terms = [term for term in required.node_selector_terms if term.match_expressions or term.match_fields]
        if not terms:
            return Finding("its node affinity has only empty terms, which match nothing", "remove the empty terms")
        nearest = min([unmet(term, node) for term in terms], key=len)
        missed += nearest
    return Finding(f"needs {describe_unmet(missed, node)}", f"drop the requirement {', '.join(map(str, missed))}")
