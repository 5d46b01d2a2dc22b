"""A pod: its shape, and the little that is its own."""

from __future__ import annotations

from datetime import datetime

import msgspec
from msgspec import field

from simulator.kube.meta import Condition, Document, Json, Meta, OwnerRef, Part, Time, parse_document
from simulator.kube.podspec import PodClaim, PodSpec, Resources, Volume
from simulator.kube.quantity import Amounts, ResourceList
from simulator.kube.redact import redact
from simulator.kube.requests import WHOLE_POD, Milli, raise_to
from simulator.kube.shape import Shape, ShapeTable
from simulator.reasons import Reason

MIRROR_ANNOTATION = "kubernetes.io/config.mirror"


class Pod(msgspec.Struct, frozen=True, eq=False, gc=False):
    """Immutable: a change, such as a binding, makes a new Pod with the same key."""

    key: str
    name: str
    shape: Shape
    raw: Json
    node: str = ""
    phase: str = "Pending"
    ready: bool = False
    uid: str = ""
    annotations: dict[str, str] = {}
    created: datetime | None = None
    started: datetime | None = None
    deleted: datetime | None = None
    nominated: str = ""
    preempted: bool = False
    serial: int = 0
    """Above 0 for pods that the simulation made, in order of creation. Their `raw` is a shared template."""
    refusal: Reason | None = None
    """Why this pod cannot be created yet. It stands for a replica that its controller keeps asking for."""
    starting_since: float | None = None
    """Until it is available: when it was bound or, once it is ready, when that was, on the simulation's clock."""

    @property
    def namespace(self) -> str:
        return self.shape.namespace

    @property
    def labels(self) -> dict[str, str]:
        return self.shape.labels

    @property
    def spec(self) -> PodSpec:
        return self.shape.spec

    @property
    def owner(self) -> OwnerRef | None:
        return self.shape.owner

    @property
    def priority(self) -> int:
        return self.shape.priority

    @property
    def requests(self) -> Amounts:
        return self.shape.requests

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def terminating(self) -> bool:
        return self.deleted is not None

    @property
    def active(self) -> bool:
        """Whether its controller counts it as a replica."""
        return self.deleted is None and self.phase not in ("Succeeded", "Failed")

    @property
    def available(self) -> bool:
        """Whether it has been ready for its workload's minReadySeconds."""
        return self.ready and self.starting_since is None

    @property
    def is_daemon(self) -> bool:
        return self.shape.owner is not None and self.shape.owner.kind == "DaemonSet"

    @property
    def is_mirror(self) -> bool:
        return MIRROR_ANNOTATION in self.annotations or (
            (owner := self.shape.owner) is not None and owner.kind == "Node"
        )

    def claim_name(self, volume: Volume) -> str | None:
        if volume.persistent_volume_claim:
            return volume.persistent_volume_claim.claim_name
        return f"{self.name}-{volume.name}" if volume.ephemeral else None

    def claim_keys(self) -> list[str]:
        return [f"{self.namespace}/{name}" for volume in self.spec.volumes if (name := self.claim_name(volume))]

    def document(self) -> Document:
        """The whole pod as it now is, redacted, as a fresh copy that the caller may change."""
        whole = redact(parse_document(self.raw) | {"apiVersion": "v1", "kind": "Pod"})
        meta, spec, status = (whole.setdefault(part, {}) for part in ("metadata", "spec", "status"))
        meta |= {"name": self.name, "namespace": self.namespace} | ({"uid": self.uid} if self.uid else {})
        if self.node:
            spec["nodeName"] = self.node
        if not self.nominated:
            status.pop("nominatedNodeName", None)
        conditions = status.get("conditions", [])
        was_ready = any(c.get("type") == "Ready" and c.get("status") == "True" for c in conditions)
        if (status.get("phase"), was_ready) != (self.phase, self.ready):
            status |= {"phase": self.phase, "conditions": [{"type": "Ready", "status": str(self.ready)}]}
        return whole


class _ContainerStatus(Part):
    name: str = ""
    resources: Resources | None = None
    allocated_resources: ResourceList = field(default_factory=ResourceList)


class _PodStatus(Part):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()
    start_time: Time | None = None
    nominated_node_name: str = ""
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    resources: Resources | None = None
    allocated_resources: ResourceList | None = None
    resize: str = ""
    resource_claim_statuses: tuple[PodClaim, ...] = ()


class WrittenPod(Part):
    """A pod as a dump has it."""

    metadata: Meta = field(default_factory=Meta)
    spec: PodSpec = field(default_factory=PodSpec)
    status: _PodStatus = field(default_factory=_PodStatus)

    def to_pod(self, raw: Json, shapes: ShapeTable, bound: bool = True) -> Pod:
        """With `bound`, `spec.nodeName` is where the pod is; without, it is where the pod asks to be."""
        meta, spec, status = self.metadata, self.spec, self.status
        node, namespace = "", meta.namespace or "default"
        if bound:
            node, spec.node_name = spec.node_name, ""
        if spec.volumes:  # token volumes have a random name, which would give every pod a shape of its own
            spec.volumes = tuple([volume for volume in spec.volumes if volume != Volume(name=volume.name)])
        if status.resource_claim_statuses and bound and not node:  # it waits with the claims that were made for it
            made = {each.name: each.resource_claim_name for each in status.resource_claim_statuses}
            for claim in spec.resource_claims:
                claim.resource_claim_name = made.get(claim.name, claim.resource_claim_name)
        ready = preempted = False
        infeasible = status.resize == "Infeasible"  # a condition since 1.33
        for condition in status.conditions:
            if condition.type == "Ready":
                ready = condition.status == "True"
            elif condition.type == "DisruptionTarget":
                preempted = condition.status == "True" and condition.reason == "PreemptionByScheduler"
            elif condition.type == "PodResizePending":
                infeasible = condition.reason == "Infeasible"
        return Pod(
            f"{namespace}/{meta.name}",
            meta.name,
            shapes.intern(namespace, meta.labels, meta.controller, spec, self._resized(infeasible)),
            raw,
            node,
            status.phase or ("Running" if node else "Pending"),
            ready,
            meta.uid,
            meta.annotations,
            meta.creation_timestamp,
            status.start_time,
            meta.deletion_timestamp,
            "" if node else status.nominated_node_name,
            preempted,
        )

    def _resized(self, infeasible: bool) -> dict[str, Milli] | None:
        """The requests of containers whose status disagrees with their spec."""
        resized: dict[str, Milli] = {}
        for status in self.status.container_statuses + self.status.init_container_statuses:
            if status.resources is None:
                continue
            for container in self.spec.containers + tuple(c for c in self.spec.init_containers if c.is_sidecar):
                if container.name == status.name:
                    held = {} if infeasible else dict(container.resources.requests)
                    raise_to(held, status.resources.requests)
                    raise_to(held, status.allocated_resources)
                    if held != container.resources.requests:
                        resized[container.name] = held
        if self.spec.resources and self.status.resources:
            wanted = self.spec.resources.requests
            held = {} if infeasible else dict(wanted)
            raise_to(held, self.status.resources.requests)
            raise_to(held, self.status.allocated_resources or {})
            if (held := {resource: held.get(resource, 0) for resource in wanted}) != wanted:
                resized[WHOLE_POD] = held
        return resized or None
