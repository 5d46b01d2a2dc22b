"""Storage beyond the basic generator's: in-tree and ephemeral volumes, CSI capacity, attachments, broken claims."""

from __future__ import annotations

from conformance.generator.basic import CSI, Generator
from conformance.generator.pods import NAMESPACES
from conformance.objects import HOST, ZONE, ZONES, is_in, make
from simulator.kube.meta import Document

LVM = "lvm.csi.example"
# In-tree plugin, the CSI driver it migrates to, and that driver's zone label.
MIGRATIONS = (
    ("kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone"),
    ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone"),
)
IN_TREE_CLAIMS = ["in-tree-0", "in-tree-1", "in-tree-2", "in-tree-unbound"]
CAPACITY_CLAIMS = {"lvm-small": "5Gi", "lvm-medium": "40Gi", "lvm-large": "200Gi"}
TROUBLED_CLAIMS = ["missing", "missing", "lost", "deleting", "dangling", "selected", "selected", "classless"]
BOUND = {"pv.kubernetes.io/bind-completed": "yes"}


def claim_spec(storage_class: str, size: str = "20Gi") -> Document:
    return {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
        "resources": {"requests": {"storage": size}},
    }


def mount(pod: Document, **source: Document) -> None:
    volumes = pod["spec"].setdefault("volumes", [])
    volumes.append({"name": f"extra-{len(volumes)}", **source})


class VolumeGenerator(Generator):
    """Each method named `adds_...` adds one of the extended features to a pod."""

    def _storage(self) -> list[Document]:
        objects = super()._storage()
        nodes = {node["metadata"]["name"]: node for node in self.nodes}
        for csi_node in [obj for obj in objects if obj["kind"] == "CSINode"]:
            self._install_drivers(nodes[csi_node["metadata"]["name"]], csi_node)
            if self.chance(0.07):
                objects.remove(csi_node)
        late: Document = {"volumeBindingMode": "WaitForFirstConsumer"}
        objects += [
            make("StorageClass", "in-tree", provisioner=MIGRATIONS[0][0], **late),
            make("StorageClass", "lvm", provisioner=LVM, **late),
            make("CSIDriver", LVM, spec={"storageCapacity": self.chance(0.9), "attachRequired": False}),
            *self._capacities(),
        ]
        for namespace in NAMESPACES:
            objects += [*self._in_tree_claims(namespace), *self._troubled_claims(namespace)]
            objects += [
                make("PersistentVolumeClaim", n, namespace, spec=claim_spec("lvm", size))
                for n, size in CAPACITY_CLAIMS.items()
            ]
        return objects + self._attachments([obj for obj in objects if obj["kind"] == "PersistentVolume"])

    def _install_drivers(self, node: Document, csi_node: Document) -> None:
        labels, migrated = node["metadata"]["labels"], []
        for plugin, driver, zone_label in MIGRATIONS:
            limit = {"allocatable": {"count": self.r.choice([1, 1, 2, 3, 25])}} if self.chance(0.9) else {}
            csi_node["spec"]["drivers"].append({"name": driver, "nodeID": labels[HOST], **limit})
            if self.chance(0.8):
                migrated.append(plugin)
            if ZONE in labels and self.chance(0.9):
                labels[zone_label] = labels[ZONE]
        if migrated:
            csi_node["metadata"]["annotations"] = {"storage.alpha.kubernetes.io/migrated-plugins": ",".join(migrated)}

    def _capacities(self) -> list[Document]:
        places: list[Document | None] = [
            {"matchLabels": {HOST: n["metadata"]["name"]}} for n in self.nodes if self.chance(0.6)
        ]
        places += [{"matchExpressions": [is_in(ZONE, self.r.choice(ZONES))]}, None, *([{}] if self.chance(0.2) else [])]
        capacities = []
        for i, place in enumerate(places):
            room: Document = self.one([
                {"capacity": "10Gi"}, {"capacity": "40Gi"}, {"capacity": "500Gi"}, {},
                {"capacity": "500Gi", "maximumVolumeSize": "30Gi"}, {"capacity": "1Gi", "maximumVolumeSize": "100Gi"},
            ])  # fmt: skip
            room |= {"storageClassName": "lvm" if self.chance(0.9) else "zonal", "nodeTopology": place}
            capacities.append(make("CSIStorageCapacity", f"room-{i}", "kube-system") | room)
        return capacities

    def _in_tree_claims(self, namespace: str) -> list[Document]:
        *bound, unbound = IN_TREE_CLAIMS
        objects = [make("PersistentVolumeClaim", unbound, namespace, spec=claim_spec("in-tree"))]
        for name in bound:
            zone = self.r.choice(ZONES)
            volume = self._volume(f"{namespace}-{name}", "in-tree", is_in(ZONE, zone), **self._cloud_disk())
            volume["spec"]["claimRef"], volume["status"] = {"namespace": namespace, "name": name}, {"phase": "Bound"}
            if self.chance(0.4):
                label = self.r.choice([ZONE, "failure-domain.beta.kubernetes.io/zone"])
                # Translating a regional GCE disk needs zones named as GCE names them.
                zones = self.some(ZONES, 1 if "gcePersistentDisk" in volume["spec"] else 2)
                volume["metadata"]["labels"] = {label: "__".join(zones)}
                del volume["spec"]["nodeAffinity"]
            objects += [volume, self._bound_claim(name, namespace, volume["metadata"]["name"], "Bound")]
        return objects

    def _bound_claim(self, name: str, namespace: str, volume: str, phase: str) -> Document:
        spec = claim_spec("in-tree") | {"volumeName": volume}
        claim = make("PersistentVolumeClaim", name, namespace, spec=spec, status={"phase": phase})
        claim["metadata"]["annotations"] = BOUND
        return claim

    def _troubled_claims(self, namespace: str) -> list[Document]:
        deleting, selected, classless = (
            make("PersistentVolumeClaim", name, namespace, spec=claim_spec(storage_class))
            for name, storage_class in (("deleting", "zonal"), ("selected", "lvm"), ("classless", "gone"))
        )
        deleting["metadata"]["deletionTimestamp"] = "2026-01-02T00:00:00Z"
        node = self.r.choice(self.nodes)["metadata"]["name"]
        selected["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": node}
        orphans = [
            self._bound_claim(name, namespace, "gone", phase)
            for name, phase in (("lost", "Lost"), ("dangling", "Bound"))
        ]
        return [deleting, selected, classless, *orphans]

    def _attachments(self, volumes: list[Document]) -> list[Document]:
        """Mostly left behind by pods that have gone, which is when they count."""
        attachments = []
        for i in range(len(self.nodes) // 2):
            volume = self.r.choice([v for v in volumes if "local" not in v["spec"]])
            spec = {
                "attacher": CSI if "csi" in volume["spec"] else MIGRATIONS[0][1],
                "nodeName": self.r.choice(self.nodes)["metadata"]["name"],
                "source": {"persistentVolumeName": volume["metadata"]["name"]},
            }
            attachments.append(make("VolumeAttachment", f"attachment-{i}", spec=spec))
        return attachments

    def _cloud_disk(self) -> dict[str, Document]:
        """From a small set, so that pods meet on the same disk, at times under two spellings."""
        number, read_only = self.r.randint(1, 5), self.chance(0.4)
        if self.chance(0.6):
            prefix = self.r.choice(["", "", "aws://zone-a/"])
            return {"awsElasticBlockStore": {"volumeID": f"{prefix}vol-{number}", "readOnly": read_only}}
        return {"gcePersistentDisk": {"pdName": f"pd-{number}", "readOnly": read_only}}

    def adds_inline_disks(self, pod: Document) -> None:
        for _ in range(self.r.randint(1, 2)):
            number, shared = self.r.randint(1, 2), {"readOnly": self.chance(0.4)}
            iscsi = {
                "targetPortal": "san.example:3260",
                "iqn": f"iqn.2026-01.example.san:{number}",
                "lun": self.r.randint(0, 1),
            }
            rbd = {"monitors": self.some(["a.example", "b.example", "c.example"]), "image": f"image-{number}"}
            cloud = self._cloud_disk()
            mount(
                pod,
                **self.one(
                    [cloud, cloud, cloud, {"iscsi": iscsi | shared}, {"rbd": rbd | shared}, {"csi": {"driver": CSI}}]
                ),
            )

    def adds_in_tree_claims(self, pod: Document) -> None:
        for claim in self.some(IN_TREE_CLAIMS, 2 if self.chance(0.3) else 1):
            mount(pod, persistentVolumeClaim={"claimName": claim})

    def adds_ephemeral_volumes(self, pod: Document) -> None:
        for _ in range(self.r.choice([1, 1, 2])):
            # No Immediate class: with no provisioner here, the scheduler would only say that the claim is unbound.
            storage_class = self.r.choice(["zonal", "lvm", "in-tree"] * 3 + ["local"] * 3)
            spec = claim_spec(storage_class, self.r.choice(["5Gi", "40Gi"]))
            mount(pod, ephemeral={"volumeClaimTemplate": {"spec": spec}})

    def adds_storage_capacity(self, pod: Document) -> None:
        for claim in self.some(list(CAPACITY_CLAIMS)):
            mount(pod, persistentVolumeClaim={"claimName": claim})

    def adds_troubled_claim(self, pod: Document) -> None:
        mount(pod, persistentVolumeClaim={"claimName": self.r.choice(TROUBLED_CLAIMS)})
