"""Giving a pod its devices, and what the snapshot's pods hold to begin with."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from simulator.cluster import Cluster, Mask, cached_on
from simulator.devices.ledger import Allocation, Ledger, Share, Tenancy, tenancy
from simulator.devices.verdicts import verdicts_for
from simulator.devices.wants import Claim, claims_on, served_requests, served_resources
from simulator.kube.devices import DEVICE_KINDS, Consumer, DeviceTaint, ResourceClaim
from simulator.kube.pod import Pod
from simulator.kube.shape import Shape
from simulator.kube.snapshot import Snapshot


@dataclass(slots=True)
class AtStart:
    held: dict[Tenancy, tuple[Allocation, ...]] = field(default_factory=dict)
    kept: list[Allocation] = field(default_factory=list)
    inferred: list[Pod] = field(default_factory=list)
    """Running pods whose claims the dump lacks, and which are taken to hold the first devices that suit them."""
    unexplained: list[Pod] = field(default_factory=list)
    """Those of which not even that can be said."""


@cached_on()
def ledger_of(cluster: Cluster) -> Ledger:
    start = at_start(cluster)
    return Ledger(cluster, start.held, start.kept)


def uses_devices(cluster: Cluster, shape: Shape) -> bool:
    return bool(shape.spec.resource_claims or (served_resources(cluster) and served_requests(cluster, shape)))


def unallocated(ledger: Ledger, claims: tuple[Claim, ...]) -> list[Claim]:
    return [each for each in claims if not (each.key and ledger.of_claim(each.key))]


def take_devices(cluster: Cluster, pod: Pod) -> bool:
    """For a pod that has just been put on its node. Says whether it got all that it claims."""
    if not uses_devices(cluster, pod.shape):
        return True
    ledger = ledger_of(cluster)
    if ledger.held_by(pod):  # it has been on this node before
        ledger.grant(pod, ())
    if (allocations := _allocations(cluster, ledger, pod)) is not None:
        ledger.grant(pod, allocations)
    return allocations is not None


def _allocations(cluster: Cluster, ledger: Ledger, pod: Pod) -> tuple[Allocation, ...] | None:
    claims = claims_on(cluster, pod.shape, pod.node)
    if not isinstance(claims, tuple):
        return None
    fresh = unallocated(ledger, claims)
    new = verdicts_for(cluster, ledger, fresh).allocations(fresh, pod.node) if fresh else []
    shared = [allocation for each in claims if each.key and (allocation := ledger.of_claim(each.key))]
    return None if new is None else (*shared, *new)


def available_on(cluster: Cluster, allocation: Allocation) -> Mask:
    mask = cluster.nodes.mask([allocation.node]) if allocation.node else cluster.nodes.present.copy()
    for selector in allocation.selectors:
        mask &= cluster.nodes.matching_any(selector)
    return mask


def ousted_by_taints(cluster: Cluster) -> Iterator[tuple[Pod, DeviceTaint]]:
    """Pods that hold a device with a NoExecute taint, once every timed toleration has run out."""
    ledger = ledger_of(cluster)
    tainted = {each.id: each.taints for pool in ledger.inventory.pools.values() for each in pool.devices if each.taints}
    for pod in (cluster.pods[key] for key in (sorted(cluster.pods) if tainted else ())):
        ousting = (
            taint
            for allocation in (ledger.held_by(pod) if pod.active else ())
            for share in allocation.shares
            for taint in tainted.get(share.device, ())
            if taint.effect == "NoExecute"
            and not any(each.tolerates(taint) and each.toleration_seconds is None for each in share.tolerations)
        )
        if first := next(ousting, None):
            yield pod, first


@cached_on()
def at_start(cluster: Cluster) -> AtStart:
    """It reads only the snapshot, so that it does not matter when it is first asked."""
    snapshot, start = cluster.snapshot, AtStart()
    recorded: dict[str, Allocation] = {}
    for claim in snapshot.objects.get("ResourceClaim", ()):
        if isinstance(claim, ResourceClaim) and (allocation := _recorded(claim)):
            recorded[claim.key] = allocation
            pods = [_pod_of(snapshot, claim, each) for each in claim.status.reserved_for]
            if not (pods and all(pods)):
                start.kept.append(allocation)
            for key in (tenancy(pod) for pod in pods if pod and pod.node):
                start.held[key] = (*start.held.get(key, ()), allocation)
    has_classes = bool(snapshot.objects.get("DeviceClass"))
    unrecorded = [
        pod
        for shape, pods in snapshot.layout.by_shape.items()
        if shape.spec.resource_claims or (has_classes and shape.has_extended_resources)
        for pod in pods.values()
        if pod.node and pod.active and tenancy(pod) not in start.held
    ]
    if unrecorded:
        _infer(cluster, sorted(unrecorded, key=lambda pod: pod.key), recorded, start)
    return start


def _recorded(claim: ResourceClaim) -> Allocation | None:
    if (result := claim.status.allocation) is None:
        return None
    shares = tuple(
        Share(
            (each.driver, each.pool, each.device),
            tuple(each.consumed_capacity.items()) if each.share_id else None,
            each.admin_access,
            each.tolerations,
        )
        for each in result.devices.results
    )
    return Allocation(claim.key, shares, selectors=(result.node_selector,) if result.node_selector else ())


def _pod_of(snapshot: Snapshot, claim: ResourceClaim, consumer: Consumer) -> Pod | None:
    pod = snapshot.layout.by_key.get(f"{claim.namespace}/{consumer.name}") if consumer.resource == "pods" else None
    return pod if pod and (pod.uid == consumer.uid or not (pod.uid and consumer.uid)) else None


def _infer(cluster: Cluster, pods: list[Pod], recorded: dict[str, Allocation], start: AtStart) -> None:
    """Allocates for them in a cluster with no other pods, where every recorded allocation is therefore kept."""
    objects = {kind: each for kind, each in cluster.snapshot.objects.items() if kind in (*DEVICE_KINDS, "Node")}
    bare = Cluster(Snapshot(objects=objects), cluster.release)
    for pod in (each for each in pods if each.node in bare.nodes):
        bare.put_pod(pod)
        if not take_devices(bare, pod):
            start.unexplained.append(pod)
        elif held := ledger_of(bare).held_by(pod):
            start.held[tenancy(pod)] = tuple(recorded.get(each.claim, each) for each in held)
            start.inferred.append(pod)
