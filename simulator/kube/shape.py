"""What pods that schedule alike have in common. Work that depends only on a shape is done once for all of them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, NamedTuple

import msgspec

from simulator.kube.meta import OwnerRef
from simulator.kube.podspec import NodeAffinity, PodAffinityTerm, PodSpec
from simulator.kube.quantity import CPU, MEMORY, Amounts, to_amount, to_amounts
from simulator.kube.requests import Milli, non_zero_requests, pod_limits, pod_requests
from simulator.kube.selectors import Selector, compile_selector

ANY_IP = "0.0.0.0"
_NO_NODE_AFFINITY = NodeAffinity()


class HostPort(NamedTuple):
    protocol: str
    port: int
    ip: str

    def clashes(self, other: HostPort) -> bool:
        return self[:2] == other[:2] and (self.ip == other.ip or ANY_IP in (self.ip, other.ip))


class Term(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """A pod affinity term with its default namespace resolved."""

    selector: Selector
    namespaces: frozenset[str]
    namespace_selector: Selector | None
    topology_key: str

    @classmethod
    def of(cls, written: PodAffinityTerm, own_namespace: str) -> Term:
        by_label = None if written.namespace_selector is None else compile_selector(written.namespace_selector)
        names = written.namespaces or ((own_namespace,) if by_label is None else ())
        return cls(compile_selector(written.label_selector), frozenset(names), by_label, written.topology_key)


class Rule(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """What a pod wants of its neighbours. A preference against them has a negative weight."""

    kind: Literal["affinity", "anti-affinity", "preference"]
    term: Term
    weight: int = 0


class Shape:
    """Compared by identity: `ShapeTable` hands out one instance for equal pods."""

    def __init__(
        self,
        namespace: str,
        labels: dict[str, str],
        owner: OwnerRef | None,
        spec: PodSpec,
        resized: Mapping[str, Milli] | None = None,
    ) -> None:
        self.namespace, self.labels, self.owner, self.spec, self.resized = namespace, labels, owner, spec, resized
        self.priority = spec.priority or 0
        wanted = pod_requests(spec)
        actual = pod_requests(spec, resized=resized) if resized else wanted
        scored = non_zero_requests(spec, resized, actual)
        self.requests: Amounts = to_amounts(wanted)
        """What a node must have free to take the pod."""
        self.held: Amounts = to_amounts(actual) if resized else self.requests
        """What the pod takes up once on a node; more than `requests` during an in-place resize."""
        self.held_non_zero = (to_amount(CPU, scored.get(CPU, 0)), to_amount(MEMORY, scored.get(MEMORY, 0)))
        self.node_affinity = (spec.affinity and spec.affinity.node_affinity) or _NO_NODE_AFFINITY
        self.has_claims = any(volume.persistent_volume_claim or volume.ephemeral for volume in spec.volumes)
        self.has_own_claims = self.has_claims and any(volume.ephemeral for volume in spec.volumes)
        """Generic ephemeral volumes give each pod claims of its own, so two pods of this shape may fit differently."""
        self.has_extended_resources = any("/" in name for name in self.requests)

    @cached_property
    def limits(self) -> Amounts:
        return to_amounts(pod_limits(self.spec))

    @cached_property
    def host_ports(self) -> tuple[HostPort, ...]:
        running = (*self.spec.containers, *(c for c in self.spec.init_containers if c.is_sidecar))
        ports = (port for container in running for port in container.ports if port.host_port > 0)
        return tuple({HostPort(p.protocol or "TCP", p.host_port, p.host_ip or ANY_IP): None for p in ports})

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        affinity, found = self.spec.affinity, list[Rule]()
        if affinity is None:
            return ()
        for written, sign in ((affinity.pod_affinity, 1), (affinity.pod_anti_affinity, -1)):
            if written:
                kind: Literal["affinity", "anti-affinity"] = "affinity" if sign > 0 else "anti-affinity"
                found += [Rule(kind, Term.of(term, self.namespace)) for term in written.required]
                for preferred in written.preferred:
                    term = Term.of(preferred.pod_affinity_term, self.namespace)
                    found.append(Rule("preference", term, sign * preferred.weight))
        return tuple(found)

    @cached_property
    def qos_class(self) -> Literal["BestEffort", "Burstable", "Guaranteed"]:
        spec = self.spec
        parts = [c.resources for c in (*spec.containers, *spec.init_containers)]
        if spec.resources and (spec.resources.requests or spec.resources.limits):
            parts = [spec.resources]
        pairs = [(part.requests.get(name, 0), part.limits.get(name, 0)) for part in parts for name in (CPU, MEMORY)]
        if not any(request or limit for request, limit in pairs):
            return "BestEffort"
        return "Guaranteed" if all(request == limit > 0 for request, limit in pairs) else "Burstable"


class ShapeTable:
    """Interns shapes."""

    def __init__(self) -> None:
        self._shapes: dict[bytes, Shape] = {}
        self._encode = msgspec.json.Encoder().encode

    def intern(
        self,
        namespace: str,
        labels: dict[str, str],
        owner: OwnerRef | None,
        spec: PodSpec,
        resized: Mapping[str, Milli] | None = None,
    ) -> Shape:
        key = self._encode((namespace, labels, owner, spec, resized))
        shape = self._shapes.get(key)
        if shape is None:
            shape = self._shapes[key] = Shape(namespace, labels, owner, spec, resized)
        return shape
