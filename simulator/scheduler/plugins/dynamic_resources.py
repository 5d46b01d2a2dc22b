from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from simulator.cluster import Cluster, Ints, Mask, Rows, cached_on
from simulator.devices.features import features_of
from simulator.devices.gaps import gap_of
from simulator.devices.holding import (
    available_on,
    ledger_of,
    take_devices,
    unallocated,
    uses_devices,
)
from simulator.devices.shortage import shortage
from simulator.devices.verdicts import Fit, Verdicts, verdicts_for
from simulator.devices.wants import MOST_DEVICES, BadClaim, Claim, claim_for_resources, claims_of, served_requests
from simulator.kube.decode import from_document
from simulator.kube.devices import ResourceClaim
from simulator.kube.meta import Document
from simulator.kube.pod import Pod
from simulator.kube.shape import Shape
from simulator.kube.strict import Strict, convert_strictly
from simulator.scheduler.framework.attempt import Attempt
from simulator.scheduler.framework.outcomes import Finding, Rejection
from simulator.scheduler.framework.plugin import Coupling, NodeOnlyPlugin, Standing, scaled_to_max
from simulator.scheduler.framework.replicas import OwnScore, Recheck
from simulator.unknowns import Caveat, Code, Doubt, Unknown

CANNOT_ALLOCATE, NOT_AVAILABLE = "cannot allocate all claims", "resourceclaim not available on the node"
_MOST_CONSUMERS = 256


class _Args(Strict):
    filter_timeout: Any = None
    binding_timeout: Any = None


class _Need(NamedTuple):
    """The claims that are still to be allocated on some nodes."""

    nodes: Mask | None
    claims: list[Claim]
    verdicts: Verdicts


class DynamicResources(NodeOnlyPlugin):
    """Keeps pods to nodes that have free devices for their claims, and allocates those devices.

    As in kube-scheduler, no pod is preempted for its devices, and a victim's devices still count as held.
    """

    name = "DynamicResources"

    def __init__(self, args: Document) -> None:
        convert_strictly(args, _Args)

    def applies(self, shape: Shape) -> bool:
        return bool(shape.spec.resource_claims) or shape.has_extended_resources

    def reserves(self, shape: Shape, cluster: Cluster) -> bool:
        return uses_devices(cluster, shape)

    def coupling(self, shape: Shape, cluster: Cluster) -> Coupling:
        return Coupling.ANY if uses_devices(cluster, shape) else Coupling.NONE

    def standing(self, pod: Pod, cluster: Cluster) -> Standing | None:
        return None if uses_devices(cluster, pod.shape) else Standing(())

    def pre_filter(self, pod: Pod, cluster: Cluster) -> str | None:
        claims = claims_of(cluster, pod.shape) if pod.shape.spec.resource_claims else ()
        if not isinstance(claims, tuple):
            return str(claims)
        for key in (each.key for each in claims if each.key):
            ledger = ledger_of(cluster)
            if (allocation := ledger.of_claim(key)) and ledger.users[allocation] >= _MOST_CONSUMERS:
                return "resourceclaim in use"
        return None

    def filter(self, pod: Pod, cluster: Cluster) -> list[Rejection]:
        if not uses_devices(cluster, pod.shape):
            return []
        needs = _needs(cluster, pod.shape)
        return [*(each for need in needs for each in _rejections(cluster, need)), *_unavailable(cluster, pod.shape)]

    def replica_filter(self, pod: Pod, cluster: Cluster) -> Recheck | None:
        claims = claims_of(cluster, pod.shape) if pod.shape.spec.resource_claims else ()
        if not (claims and isinstance(claims, tuple)) or served_requests(cluster, pod.shape):
            return None
        if any(each.key for each in claims):  # the first replica decides where the others can go
            return None
        verdicts = verdicts_for(cluster, ledger_of(cluster), list(claims))
        return partial(_fits_again, cluster, verdicts) if verdicts.draws_on_local_pools() else None

    def post_filter(self, attempt: Attempt) -> str:
        """A claim that is allocated and that nobody uses is given up, so that it can be allocated elsewhere."""
        cluster, claims = attempt.cluster, claims_of(attempt.cluster, attempt.pod.shape)
        for key in (each.key for each in claims if each.key) if isinstance(claims, tuple) else ():
            ledger, claim = ledger_of(cluster), cluster.get(ResourceClaim, key)
            allocation = ledger.of_claim(key)
            is_idle = claim and claim.status.allocation and not claim.status.reserved_for
            if claim and is_idle and allocation and ledger.users[allocation] == 1:
                cluster.put(from_document(claim.document() | {"status": {}}))
                return "deallocation of ResourceClaim completed"
        return ""

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Ints | int | None:
        if not (needs := _scored_needs(cluster, pod.shape)):
            return None
        raw = sum(each.verdicts.scores * (1 if each.nodes is None else each.nodes) for each in needs)
        return scaled_to_max(np.take(raw, rows))

    def replica_scores(self, pod: Pod, cluster: Cluster) -> list[OwnScore] | None:
        return None if _scored_needs(cluster, pod.shape) else []

    def reserve(self, pod: Pod, node: str, cluster: Cluster) -> str | None:
        return None if take_devices(cluster, pod) else CANNOT_ALLOCATE

    def not_modelled(self, pod: Pod, cluster: Cluster) -> Caveat | None:
        if not uses_devices(cluster, pod.shape):
            return None
        for need in _needs(cluster, pod.shape):
            if pod.spec.node_name:
                what = (
                    f"a pod that names its node skips the scheduler, so it may wait for ever for {need.claims[0].label}"
                )
                return Unknown(Code.SCHEDULER, self.name, what, "Use a nodeSelector in place of nodeName.")
            if need.verdicts.doubt:
                what = f"{BadClaim(need.claims[need.verdicts.doubt.claim].label, need.verdicts.doubt.cause)}"
                return Unknown(Code.SCHEDULER, self.name, what, "Simplify the claim.", Doubt.OWN_PODS)
        return gap_of(cluster, pod.shape)


def _needs(cluster: Cluster, shape: Shape) -> list[_Need]:
    ledger, claims, needs = ledger_of(cluster), claims_of(cluster, shape), []
    for nodes, extended in _by_device_plugins(cluster, shape) if isinstance(claims, tuple) else ():
        if isinstance(claims, tuple) and (wanted := [*unallocated(ledger, claims), *extended]):
            (verdicts := verdicts_for(cluster, ledger, wanted)).refresh()
            needs.append(_Need(nodes, wanted, verdicts))
    return needs


def _scored_needs(cluster: Cluster, shape: Shape) -> list[_Need]:
    if not (shape.spec.resource_claims and features_of(cluster).scores_alternatives):
        return []
    return [each for each in _needs(cluster, shape) if each.verdicts.has_alternatives]


def _fits_again(cluster: Cluster, verdicts: Verdicts, row: int) -> bool | None:
    outcome = verdicts.on(cluster.nodes.name_at(row))
    return None if outcome.aborted else outcome.fit is Fit.FITS


@cached_on("Node", "DeviceClass")
def _by_device_plugins(cluster: Cluster, shape: Shape) -> list[tuple[Mask | None, list[Claim]]]:
    """The nodes, grouped by the claim that stands in for the extended resources which they do not advertise."""
    if not (names := served_requests(cluster, shape)):
        return [(None, [])]
    lacking, groups = np.array([cluster.nodes.allocatable(name) == 0 for name in names]).T, []
    for pattern in np.unique(lacking, axis=0):
        left = tuple(name for name, is_lacking in zip(names, pattern, strict=True) if is_lacking)
        nodes: Mask | None = (lacking == pattern).all(axis=1)
        groups.append((nodes, [claim_for_resources(cluster, shape, left)] if left else []))
    return groups


def _rejections(cluster: Cluster, need: _Need) -> Iterator[Rejection]:
    fits = need.verdicts.fits if need.nodes is None else need.verdicts.fits * need.nodes
    if not (worst := fits.max(initial=0)):
        return
    explain = partial(_explain, cluster, need)
    if worst >= Fit.ERROR:
        errors = dict[str, list[str]]()
        for name in cluster.nodes.names(fits == Fit.ERROR):
            errors.setdefault(explain(cluster.nodes.row_of[name]).detail, []).append(name)
        yield from (Rejection(cluster.nodes.mask(names), error, aborts=True) for error, names in errors.items())
        yield Rejection(fits == Fit.GAVE_UP, "timed out trying to allocate devices", False, explain)
    full = fits == Fit.FULL.value
    distance = partial(_distance, need, full)
    yield Rejection(full, CANNOT_ALLOCATE, False, explain, distance, "devices", eviction_may_help=True)
    yield Rejection(fits == Fit.NEVER.value, CANNOT_ALLOCATE, False, explain, limit="devices")


def _explain(cluster: Cluster, need: _Need, row: int) -> Finding:
    name, verdicts = cluster.nodes.at(row).name, need.verdicts
    if aborted := verdicts.on(name).aborted:
        return Finding(str(BadClaim(need.claims[aborted.claim].label, aborted.cause)))
    return Finding(*shortage(verdicts.allocator(name), verdicts.usage(name), need.claims))


def _distance(need: _Need, full: Mask) -> Any:
    return np.minimum(need.verdicts.shorts * full / MOST_DEVICES, 1)


def _unavailable(cluster: Cluster, shape: Shape) -> Iterator[Rejection]:
    claims = claims_of(cluster, shape)
    for claim in (each for each in claims if each.key) if isinstance(claims, tuple) else ():
        if allocation := (ledger := ledger_of(cluster)).of_claim(claim.key):
            nodes = available_on(cluster, allocation)
            explain = partial(_allocated_elsewhere, cluster, claim, nodes, ledger.stuck[allocation] > 0)
            yield Rejection(~nodes, NOT_AVAILABLE, False, explain, limit="where its shared claim is allocated")


def _allocated_elsewhere(cluster: Cluster, claim: Claim, nodes: Mask, is_stuck: bool, row: int) -> Finding:
    names = cluster.nodes.names(nodes)
    detail = f"{claim.label} is allocated {f'on {names[0]}' if len(names) == 1 else 'to devices that it cannot reach'}"
    if is_stuck:
        return Finding(f"{detail}, for a pod that is stuck terminating", "delete that node, or taint it out-of-service")
    return Finding(detail, "give each pod a claim of its own, from a ResourceClaimTemplate")
