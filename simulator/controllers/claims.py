"""New claims: the default class, and what the volume controller does about them before any pod is scheduled."""

from __future__ import annotations

from simulator.cluster import Cluster
from simulator.controllers.blueprints import stable_uid
from simulator.controllers.notes import NotModelled
from simulator.controllers.quota import quotas_in
from simulator.kube.decode import build
from simulator.kube.meta import Document
from simulator.kube.pod import Pod
from simulator.kube.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from simulator.plugins.volume_binding import NEW_IMMEDIATE_CLAIM
from simulator.plugins.volume_supply import bind_claim, existing_volumes
from simulator.plugins.volumes import VolumeUsers, migrated_disk


def create_claim(cluster: Cluster, document: Document) -> None:
    """A claim that exists is left alone, since it keeps its volume."""
    meta, spec = document["metadata"], document.setdefault("spec", {})
    if cluster.get(PersistentVolumeClaim, f"{meta['namespace']}/{meta['name']}"):
        return
    meta["uid"] = stable_uid("claim", meta["namespace"], meta["name"])
    defaults = [each for each in cluster.all(StorageClass) if each.is_default]
    if "storageClassName" not in spec and defaults:
        spec["storageClassName"] = max(defaults, key=lambda each: each.metadata.creation_timestamp or cluster.now).name
    claim = build(PersistentVolumeClaim, {"metadata": meta, "spec": spec})
    storage_class, volume = cluster.get(StorageClass, claim.class_name), None
    if claim.spec.volume_name:
        volume = cluster.get(PersistentVolume, claim.spec.volume_name)
    elif not (storage_class and storage_class.waits_for_consumer):
        volume = next(iter(existing_volumes(cluster, claim)), None)
        if volume is None and storage_class and storage_class.provisions:
            meta.setdefault("annotations", {})[NEW_IMMEDIATE_CLAIM] = "true"
            claim = build(PersistentVolumeClaim, {"metadata": meta, "spec": spec})
    cluster.put(claim)
    if volume:
        bind_claim(cluster, claim, volume.document())
    for quota in quotas_in(cluster, claim.namespace):
        if any(name.endswith(("requests.storage", "persistentvolumeclaims")) for name in quota.spec.hard):
            cluster.note(NotModelled(f"the storage limits of quota {quota.key} are not checked for new claims"))


def create_ephemeral_claims(cluster: Cluster, pod: Pod) -> None:
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid, "controller": True}
    for volume in pod.document()["spec"].get("volumes", ()):
        if "ephemeral" in volume:
            template = volume["ephemeral"].get("volumeClaimTemplate", {})
            meta = {
                "name": f"{pod.name}-{volume.get('name', '')}",
                "namespace": pod.namespace,
                "ownerReferences": [owner],
            }
            create_claim(cluster, template | {"metadata": template.get("metadata", {}) | meta})


def note_shared_disks(cluster: Cluster, bound: Pod) -> None:
    """The scheduler does not hold a ReadWriteOnce volume to one node, but the disk does."""
    users = cluster.index(VolumeUsers).of_claim
    for key in bound.claim_keys():
        claim = cluster.get(PersistentVolumeClaim, key)
        if claim and any(other.node != bound.node and other.active for other in users.get(key, {}).values()):
            volume = cluster.get(PersistentVolume, claim.spec.volume_name)
            attaches = volume is not None and bool(volume.spec.csi or migrated_disk(volume.spec))
            if attaches and set(claim.spec.access_modes) == {"ReadWriteOnce"}:
                what = (
                    f"claim {key} is ReadWriteOnce and in use on another node, so its new pod may wait for ever "
                    "to attach it; use the Recreate strategy and one replica"
                )
                cluster.note(NotModelled(what, (bound.key,)))


def delete_ephemeral_claims(cluster: Cluster, pod: Pod) -> None:
    for volume in pod.spec.volumes:
        claim = volume.ephemeral and cluster.get(PersistentVolumeClaim, f"{pod.namespace}/{pod.claim_name(volume)}")
        if claim and claim.metadata.controller and claim.metadata.controller.uid == pod.uid:
            cluster.delete(claim)
