"""What a pod wants of devices: its claims and templates, with their classes looked up."""

from __future__ import annotations

from typing import NamedTuple

import msgspec

from simulator.cluster import Cluster, cached_on
from simulator.devices.cel.selector import BadSelector, selector_for
from simulator.devices.features import features_of
from simulator.kube.devices import (
    CLASS_RESOURCE,
    Constraint,
    DeviceClaim,
    DeviceClass,
    DeviceToleration,
    ExactRequest,
    ResourceClaim,
    ResourceClaimTemplate,
    expressions,
)
from simulator.kube.podspec import PodClaim
from simulator.kube.shape import Shape
from simulator.reasons import Reason

MOST_DEVICES = 32
"""In one claim's allocation."""


class Option(NamedTuple):
    """A request, or one of its alternatives."""

    names: tuple[str, ...]
    """What a constraint may call it."""
    class_name: str
    of_class: tuple[str, ...]
    selectors: tuple[str, ...] = ()
    wanted: int | None = 1
    """None for all that match."""
    is_admin: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: tuple[tuple[str, int], ...] = ()

    @property
    def is_alternative(self) -> bool:
        return len(self.names) > 1


class Ask(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """A claim's spec. Claims that ask for the same are equal, and share their verdicts."""

    requests: tuple[tuple[Option, ...], ...]
    constraints: tuple[Constraint, ...] = ()

    @property
    def options(self) -> list[Option]:
        return [option for request in self.requests for option in request]


class Claim(NamedTuple):
    label: str
    """Such as `ResourceClaimTemplate ml/gpus`."""
    ask: Ask
    key: str = ""
    """Of the ResourceClaim, which pods may share. Empty where each pod gets one of its own."""


class Absent(Reason, frozen=True):
    kind: str
    name: str
    request: str = ""

    def __str__(self) -> str:
        if self.kind == "DeviceClass":
            return f"request {self.request}: device class {self.name} does not exist"
        return f'could not find {self.kind} "{self.name}"'


class BeingDeleted(Reason, frozen=True):
    name: str

    def __str__(self) -> str:
        return f'resourceclaim "{self.name}" is being deleted'


class GateIsOff(Reason, frozen=True):
    gate: str
    label: str

    def __str__(self) -> str:
        return f"{self.label} needs the feature gate {self.gate}, which is off"


class BadClaim(Reason, frozen=True):
    label: str
    cause: Reason

    def __str__(self) -> str:
        return f"{self.label}: {self.cause}"


class TooManyDevices(Reason, frozen=True):
    def __str__(self) -> str:
        return f"it needs more than the {MOST_DEVICES} devices that one claim can hold"


@cached_on("ResourceClaim", "ResourceClaimTemplate", "DeviceClass")
def claims_of(cluster: Cluster, shape: Shape) -> tuple[Claim, ...] | Reason:
    """Or why a pod of this shape cannot be scheduled anywhere."""
    found: dict[str, Claim] = {}
    for entry in shape.spec.resource_claims:
        if isinstance(source := source_of(cluster, shape.namespace, entry), Reason):
            return source
        label, key = f"{source.kind} {source.key}", source.key if isinstance(source, ResourceClaim) else ""
        if key and source.metadata.deletion_timestamp:
            return BeingDeleted(source.name)
        if isinstance(ask := ask_of(cluster, source.devices, label), Reason):
            return ask
        found[key or entry.name] = Claim(label, ask, key)
    return tuple(found.values())


def source_of(cluster: Cluster, namespace: str, entry: PodClaim) -> ResourceClaim | ResourceClaimTemplate | Absent:
    """A pending pod of the snapshot names both its template and the claim that was made from it."""
    claim, template = f"{namespace}/{entry.resource_claim_name}", f"{namespace}/{entry.resource_claim_template_name}"
    found = cluster.get(ResourceClaim, claim) or cluster.get(ResourceClaimTemplate, template)
    if entry.resource_claim_template_name:
        return found or Absent("ResourceClaimTemplate", template)
    return found or Absent("ResourceClaim", claim if entry.resource_claim_name else f"{namespace}/{entry.name}")


def ask_of(cluster: Cluster, claim: DeviceClaim, label: str) -> Ask | Reason:
    features, requests = features_of(cluster), []
    if not features.enabled:
        return GateIsOff("DynamicResourceAllocation", label)
    for request in claim.requests:
        if request.first_available and not features.alternatives:
            return GateIsOff("DRAPrioritizedList", label)
        options = []
        for each in request.alternatives:
            names = (request.name, f"{request.name}/{each.name}") if request.first_available else (request.name,)
            if (device_class := cluster.get(DeviceClass, each.device_class_name)) is None:
                return Absent("DeviceClass", each.device_class_name, names[-1])
            options.append(_option(cluster, names, each, device_class))
        requests.append(tuple(options))
    constraints = [each for each in claim.constraints if each.match_attribute or features.shares]
    ask = Ask(tuple(requests), tuple(constraints))
    return BadClaim(label, fault) if (fault := fault_of(ask)) else ask


def _option(cluster: Cluster, names: tuple[str, ...], written: ExactRequest, device_class: DeviceClass) -> Option:
    """Without the fields that the API server would drop."""
    features = features_of(cluster)
    return Option(
        names,
        device_class.name,
        expressions(device_class.spec.selectors),
        expressions(written.selectors),
        None if written.allocation_mode == "All" else written.count,
        written.admin_access and features.admin_access,
        written.tolerations,
        tuple(sorted(written.capacity.requests.items())) if written.capacity and features.shares else (),
    )


def fault_of(ask: Ask) -> BadSelector | TooManyDevices | None:
    if sum(min(option.wanted or 0 for option in request) for request in ask.requests) > MOST_DEVICES:
        return TooManyDevices()
    faults = (selector_for(each).fault for option in ask.options for each in option.of_class + option.selectors)
    return next(filter(None, faults), None)


@cached_on("DeviceClass")
def served_resources(cluster: Cluster) -> dict[str, DeviceClass]:
    """The extended resources that a class provides on nodes where no device plugin does. The newest wins."""
    if not (cluster.count("DeviceClass") and features_of(cluster).extended_resources):
        return {}
    classes = sorted(
        cluster.all(DeviceClass), key=lambda each: each.metadata.creation_timestamp or cluster.now, reverse=True
    )
    named = {each.spec.extended_resource_name: each for each in reversed(classes) if each.spec.extended_resource_name}
    return named | {CLASS_RESOURCE + each.name: each for each in classes}


@cached_on("DeviceClass")
def served_requests(cluster: Cluster, shape: Shape) -> tuple[str, ...]:
    return tuple(sorted(name for name in served_resources(cluster) if shape.requests.get(name)))


@cached_on("DeviceClass")
def claim_for_resources(cluster: Cluster, shape: Shape, names: tuple[str, ...]) -> Claim:
    """The claim that the scheduler makes for these extended resources."""
    classes = served_resources(cluster)
    requests = tuple(
        (Option((name,), classes[name].name, expressions(classes[name].spec.selectors), wanted=shape.requests[name]),)
        for name in names
    )
    return Claim(f"the claim for {', '.join(names)}", Ask(requests))


def claims_on(cluster: Cluster, shape: Shape, node: str) -> tuple[Claim, ...] | Reason:
    """With the claim for whichever extended resources this node has no device plugin for."""
    claims, nodes = claims_of(cluster, shape), cluster.nodes
    if not ((served := served_requests(cluster, shape)) and isinstance(claims, tuple)):
        return claims
    names = tuple(name for name in served if not nodes.allocatable(name)[nodes.row_of[node]])
    return (*claims, claim_for_resources(cluster, shape, names)) if names else claims
