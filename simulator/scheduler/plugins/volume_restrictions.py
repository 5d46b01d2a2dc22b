from __future__ import annotations

from collections.abc import Callable, Sequence

from simulator.cluster import Cluster
from simulator.kube.pod import Pod
from simulator.kube.podspec import Disk, Volume
from simulator.kube.releases import Since
from simulator.kube.shape import Shape
from simulator.kube.storage import PersistentVolumeClaim
from simulator.scheduler.framework.outcomes import Failure, Finding, Rejection
from simulator.scheduler.framework.plugin import Plugin, Standing, Trial
from simulator.scheduler.plugins.volumes import VolumeUsers

_DISK_TAKEN = "node(s) had no available disk"
_CLAIM_TAKEN = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)
_CLAIM_TAKEN_AT_FIRST = "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"


def _exclusive_disk(volume: Volume) -> Disk | None:
    return volume.aws_elastic_block_store or volume.gce_persistent_disk or volume.iscsi or volume.rbd


def _conflict(a: Volume, b: Volume) -> bool:
    if a.aws_elastic_block_store and b.aws_elastic_block_store:
        return a.aws_elastic_block_store.handle == b.aws_elastic_block_store.handle
    for x, y in ((a.gce_persistent_disk, b.gce_persistent_disk), (a.iscsi, b.iscsi), (a.rbd, b.rbd)):
        if x and y and not (x.read_only and y.read_only):
            same_cluster = not a.rbd or bool(set(x.monitors) & set(y.monitors))
            return same_cluster and (x.handle, x.pool, x.image) == (y.handle, y.pool, y.image)
    return False


def _shares_disk(pod: Pod, other: Pod) -> bool:
    return any(_conflict(a, b) for a in pod.spec.volumes for b in other.spec.volumes)


def _named_claims(pod: Pod) -> list[str]:
    return [volume.persistent_volume_claim.claim_name for volume in pod.spec.volumes if volume.persistent_volume_claim]


class _Conflicts:
    def __init__(self, pod: Pod, cluster: Cluster) -> None:
        users = cluster.index(VolumeUsers)
        self.pod = pod
        self.reason = _CLAIM_TAKEN if cluster.release.minor >= Since.SOLE_CLAIM_REWORDED else _CLAIM_TAKEN_AT_FIRST
        self.on_node: dict[int, list[str]] = {}
        for other in users.with_disks.values() if any(map(_exclusive_disk, pod.spec.volumes)) else ():
            if _shares_disk(pod, other):
                self.on_node.setdefault(cluster.row_of(other), []).append(other.key)
        claims = [cluster.get(PersistentVolumeClaim, f"{pod.namespace}/{name}") for name in _named_claims(pod)]
        sole = [claim for claim in claims if claim and "ReadWriteOncePod" in claim.spec.access_modes]
        self.sole_claims = {claim.name for claim in sole}
        self.taken = {claim.name: min(holders) for claim in sole if (holders := users.of_claim.get(claim.key))}


class _RestrictionTrial:
    def __init__(self, conflicts: _Conflicts, row: int) -> None:
        self._conflicts = conflicts
        self._disks, self._claims = len(conflicts.on_node.get(row, ())), len(conflicts.taken)

    def shift(self, other: Pod, by: int) -> None:
        self._disks += by * _shares_disk(self._conflicts.pod, other)
        # As upstream: by name alone, and once for each user although a claim was counted once.
        self._claims += by * sum(name in self._conflicts.sole_claims for name in _named_claims(other))

    def failures(self) -> Sequence[Failure]:
        if self._disks > 0:
            return [Failure(_DISK_TAKEN)]
        return [Failure(self._conflicts.reason)] if self._claims > 0 else ()


class VolumeRestrictions(Plugin):
    """Keeps two pods from mounting a disk, or a ReadWriteOncePod claim, that only one may."""

    name = "VolumeRestrictions"
    alike_by_shape = True

    def applies(self, shape: Shape) -> bool:
        return any(volume.persistent_volume_claim or _exclusive_disk(volume) for volume in shape.spec.volumes)

    def pre_filter(self, pod: Pod, cluster: Cluster) -> str | None:
        for name in _named_claims(pod):
            if not cluster.get(PersistentVolumeClaim, f"{pod.namespace}/{name}"):
                return f'persistentvolumeclaim "{name}" not found'
        return None

    def filter(self, pod: Pod, cluster: Cluster) -> list[Rejection]:
        conflicts, rejections = _Conflicts(pod, cluster), []

        def explain_disk(row: int) -> Finding:
            return Finding(f"{min(conflicts.on_node[row])} mounts the same disk", "give the pod a disk of its own")

        if conflicts.on_node:
            nodes = cluster.nodes.mask()
            nodes[list(conflicts.on_node)] = True
            rejections.append(Rejection(nodes, _DISK_TAKEN, True, explain_disk))
        if conflicts.taken:
            claim, holder = min(conflicts.taken.items())
            finding = Finding(f"claim {claim} is ReadWriteOncePod and {holder} has it", f"stop {holder} first")
            rejections.append(Rejection(cluster.nodes.present.copy(), conflicts.reason, True, lambda row: finding))
        return rejections

    def trials(self, pod: Pod, cluster: Cluster) -> Callable[[int], Trial] | None:
        conflicts = _Conflicts(pod, cluster)
        if not (conflicts.taken or any(map(_exclusive_disk, pod.spec.volumes))):
            return None
        return lambda row: _RestrictionTrial(conflicts, row)

    def standing(self, pod: Pod, cluster: Cluster) -> Standing:
        """On most nodes no pod has these disks or claims, and then it does not matter which they are."""
        conflicts, unsure = _Conflicts(pod, cluster), cluster.nodes.mask()
        unsure[list(conflicts.on_node)] = True
        for key, users in cluster.index(VolumeUsers).of_claim.items() if conflicts.taken else ():
            if key.partition("/")[2] in conflicts.sole_claims:
                unsure[[cluster.row_of(each) for each in users.values()]] = True
        return Standing(bool(conflicts.taken), unsure=unsure)
