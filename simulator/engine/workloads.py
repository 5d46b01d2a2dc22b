"""Which workload a pod belongs to, as people think of it: the Deployment, not its ReplicaSet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter

from simulator.cluster import Cluster, cached_on
from simulator.engine.blueprints import Blueprint
from simulator.engine.custom_resources import CustomResources
from simulator.kube.meta import KubeObject
from simulator.kube.paths import first_path
from simulator.kube.pod import Pod
from simulator.kube.pod_sets import ReplicaRange
from simulator.kube.shape import Shape
from simulator.kube.workload_kinds import WorkloadKinds
from simulator.kube.workloads import HorizontalPodAutoscaler, ScaledObject, Workload, WorkloadId

WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob")
UNSCALABLE_KINDS = ("DaemonSet", "Job", "CronJob", "Pod")
_GO_BETWEENS = ("ReplicaSet", "Job")
_RESTING, _UNSTARTED = "resting", "unstarted"


class Workloads:
    def __init__(self, cluster: Cluster, kinds: WorkloadKinds) -> None:
        self._cluster = cluster
        self.custom = CustomResources(cluster, kinds, self.of)
        self._of_shape: dict[Shape, WorkloadId] = {}
        self._shapes: dict[WorkloadId, list[Shape]] = {}
        self._shapes_seen = 0

    def of(self, pod: Pod) -> WorkloadId:
        shape = pod.shape
        return self._of_shape.get(shape) or self.of_shape(shape) or WorkloadId(shape.namespace, pod.name, "Pod")

    def of_shape(self, shape: Shape) -> WorkloadId | None:
        """None if each of its pods is a workload of its own."""
        if shape.owner is None or shape.owner.kind == "Node":
            return None
        return self._of_shape.get(shape) or self._resolve(shape)

    def pods(self, workload: WorkloadId) -> list[Pod]:
        """Its replicas by name, whether they have a node or not."""
        if workload.kind == "Pod":
            pod = self._cluster.pods.get(workload.key)
            return [pod] if pod and pod.active and self.of(pod) == workload else []
        members = self._catch_up()
        pods = [pod for shape in self._shapes.get(workload, ()) for pod in members[shape].values() if pod.active]
        return sorted(pods, key=attrgetter("name"))

    def pods_at_start(self, workload: WorkloadId) -> Iterator[Pod]:
        """As the snapshot has them."""
        layout = self._cluster.snapshot.layout
        if workload.kind == "Pod":
            return filter(None, [layout.by_key.get(workload.key)])
        self._catch_up()
        return (pod for shape in self._shapes.get(workload, ()) for pod in layout.by_shape.get(shape, {}).values())

    def sample(self, workload: WorkloadId) -> Pod | None:
        """Its newest pod, which shows what webhooks add; or, once it has been scaled to zero, the last that it had."""
        resting: Pod | None = self._cluster.settings.get((_RESTING, workload))
        return newest(self.pods(workload)) or resting

    def keep_sample(self, workload: WorkloadId, pod: Pod | None) -> None:
        if self._cluster.settings.get((_RESTING, workload)) is not pod:
            self._cluster.set((_RESTING, workload), pod)

    def unstarted(self, workload: WorkloadId) -> Blueprint | None:
        """The pod of a template that was applied without replacing or adding any."""
        return self._cluster.settings.get((_UNSTARTED, workload))

    def keep_unstarted(self, workload: WorkloadId, blueprint: Blueprint | None) -> None:
        if self.unstarted(workload) is not blueprint:
            self._cluster.set((_UNSTARTED, workload), blueprint)

    def object(self, workload: WorkloadId) -> KubeObject | None:
        return self._cluster.find(workload.kind, workload.key) if workload.kind in WORKLOAD_KINDS else None

    def replicas(self, workload: WorkloadId) -> int:
        """How many it asks for."""
        found = self.object(workload)
        if isinstance(found, Workload) and found.kind not in ("DaemonSet", "Job"):
            return found.replicas
        declared = pod_set.pods if found is None and (pod_set := self.custom.pod_set(workload)) else None
        return len(self.pods(workload)) if declared is None else declared

    def pods_per_replica(self, workload: WorkloadId) -> int:
        return max(1, pod_set.pods_per_replica) if (pod_set := self.custom.pod_set(workload)) else 1

    def is_scalable(self, workload: WorkloadId) -> bool:
        if workload.kind in UNSCALABLE_KINDS or not (resource := self.custom.of(workload)):
            return workload.kind not in UNSCALABLE_KINDS
        if pod_set := resource.pod_sets.get(workload):
            return pod_set.is_scalable
        label, pod = resource.declared.pod_set_label, self.sample(workload)
        fixed = (each.labels.get(label) for each in resource.declared.pod_sets if not first_path(each.replicas))
        return not (label and pod and pod.labels.get(label, "") in fixed)

    def is_stateful(self, workload: WorkloadId) -> bool:
        """Whether its pods come back under their names."""
        if workload.kind in (*WORKLOAD_KINDS, "Pod"):
            return workload.kind == "StatefulSet"
        return (resource := self.custom.of(workload)) is not None and resource.declared.stable_names

    def autoscaled_between(self, workload: WorkloadId) -> ReplicaRange | None:
        ranges, resource = replica_ranges(self._cluster), self.custom.of(workload)
        if resource is None or not self.is_scalable(workload):
            return ranges.get(workload)
        pod_set = resource.pod_sets.get(workload)
        of_resource = ranges.get(resource.id) if resource.declared.hpa_sets_replicas else None
        return ranges.get(workload) or of_resource or (pod_set.autoscaled_between if pod_set else None)

    def labels(self, workload: WorkloadId) -> dict[str, str]:
        """What a selector for workloads is held against: its pods' labels, and its own."""
        found, pods = self.object(workload), self.pods(workload)
        template = found.spec.template.metadata.labels if isinstance(found, Workload) else {}
        pod = pods[0] if pods else self.sample(workload)
        return (found.labels if found else {}) | template | (pod.labels if pod else {})

    def all(self) -> list[WorkloadId]:
        """Those with an object, and those known only by their pods."""
        cluster = self._cluster
        found = {self.of(pod) for pod in cluster.pods.values() if pod.active}
        found |= {key[1] for key in cluster.settings if isinstance(key, tuple) and key[0] == _RESTING}
        for kind in WORKLOAD_KINDS:
            owners = (each for each in cluster.of_kind(kind) if not (kind in _GO_BETWEENS and each.metadata.controller))
            found |= {WorkloadId(each.namespace, each.name, kind) for each in owners}
        for resource in self.custom.all():  # such as a group of workers that is scaled to zero
            found |= {each for each in resource.pod_sets if each.kind not in WORKLOAD_KINDS}
        return sorted(found)

    def _catch_up(self) -> dict[Shape, dict[str, Pod]]:
        members = self._cluster.pod_index.members
        if len(members) > self._shapes_seen:
            for shape in islice(reversed(members), len(members) - self._shapes_seen):
                if workload := self.of_shape(shape):
                    self._shapes.setdefault(workload, []).append(shape)
            self._shapes_seen = len(members)
        return members

    def _resolve(self, shape: Shape) -> WorkloadId:
        assert shape.owner
        owner, custom = shape.owner, self.custom
        kind, name = owner.kind, owner.name
        if custom.kinds.of(kind, owner.api_version) and (top := custom.topmost(shape.namespace, owner)):
            part = shape.labels.get(top[1].pod_set_label)
            kind, name = top[0].kind, f"{top[0].name}-{part}" if part else top[0].name
        elif kind in _GO_BETWEENS:
            between = self._cluster.find(kind, f"{shape.namespace}/{name}")
            suffix = f"-{shape.labels.get('pod-template-hash')}"
            if between and (parent := between.metadata.controller):
                declared = custom.kinds.of(parent.kind, parent.api_version)
                if not (declared and kind == "Job" and any(each.controller == kind for each in declared.pod_sets)):
                    kind, name = declared.shown_as if declared else parent.kind, parent.name
            elif between is None and kind == "ReplicaSet" and name.endswith(suffix):
                kind, name = "Deployment", name.removesuffix(suffix)
        found = self._of_shape[shape] = WorkloadId(shape.namespace, name, kind)
        return found


def newest(pods: Iterable[Pod]) -> Pod | None:
    return max(pods, key=lambda pod: (pod.serial, pod.created.timestamp() if pod.created else 0), default=None)


def ordinal(pod: Pod) -> int:
    """A StatefulSet pod's number."""
    number = pod.name.rpartition("-")[2]
    return int(number) if number.isdecimal() else -1


@cached_on("HorizontalPodAutoscaler", "ScaledObject")
def replica_ranges(cluster: Cluster) -> dict[WorkloadId, ReplicaRange]:
    """By what each autoscaler targets. A ScaledObject comes before the HPA that it makes."""
    found = {
        scale_target(each): ReplicaRange(each.spec.min_replicas, each.spec.max_replicas)
        for each in cluster.all(HorizontalPodAutoscaler)
    }
    for each in cluster.all(ScaledObject):
        spec, paused_at = each.spec, each.paused_at
        least = spec.min_replica_count if spec.idle_replica_count is None else spec.idle_replica_count
        bounds = (least, spec.max_replica_count) if paused_at is None else (paused_at, paused_at)
        found[scale_target(each)] = ReplicaRange(*bounds, "ScaledObject", wakes=True)
        if each.metadata.annotations.get("autoscaling.keda.sh/paused") == "true" and paused_at is None:
            del found[scale_target(each)]
    return found


def scale_target(autoscaler: HorizontalPodAutoscaler | ScaledObject) -> WorkloadId:
    target = autoscaler.spec.scale_target_ref
    return WorkloadId(autoscaler.namespace, target.name, target.kind or "Deployment")
