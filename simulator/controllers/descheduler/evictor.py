"""The DefaultEvictor: which pods no strategy may touch."""

from __future__ import annotations

from typing import Literal

from msgspec import field

from simulator.cluster import Cluster
from simulator.cluster.budgets import budgets_covering
from simulator.cluster.namespaces import namespace_labels
from simulator.controllers.descheduler.args import check_selector, optional_selector
from simulator.controllers.descheduler.status import owners_of
from simulator.errors import InputError, suggestion, within
from simulator.kube.admission import SYSTEM_PRIORITIES
from simulator.kube.meta import Count, Int32, Part
from simulator.kube.pod import Pod
from simulator.kube.podspec import Named
from simulator.kube.policy import PriorityClass
from simulator.kube.quantity import parse_duration
from simulator.kube.selectors import LabelSelector, parse_selector
from simulator.kube.storage import PersistentVolumeClaim

EVICT = "descheduler.alpha.kubernetes.io/evict"
PREFER_NO_EVICTION = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
_CRITICAL = SYSTEM_PRIORITIES["system-cluster-critical"]


class _Priority(Part):
    value: Int32 | None = None
    name: str = ""


class _Classes(Part):
    protected_storage_classes: tuple[Named, ...] = ()


class _ProtectionConfig(Part):
    pods_with_pvc: _Classes = field(default_factory=_Classes, name="PodsWithPVC")


class _Protections(Part):
    default_disabled: tuple[
        Literal["PodsWithLocalStorage", "DaemonSetPods", "SystemCriticalPods", "FailedBarePods"], ...
    ] = ()
    extra_enabled: tuple[Literal["PodsWithPVC", "PodsWithoutPDB", "PodsWithResourceClaims"], ...] = ()
    config: _ProtectionConfig = field(default_factory=_ProtectionConfig)


class EvictorArgs(Part):
    node_fit: bool = False
    node_selector: str = ""
    label_selector: LabelSelector | None = None
    namespace_label_selector: LabelSelector | None = None
    priority_threshold: _Priority = field(default_factory=_Priority)
    min_replicas: Count = 0
    min_pod_age: str | None = None
    no_eviction_policy: Literal["", "Preferred", "Mandatory"] = ""
    pod_protections: _Protections = field(default_factory=_Protections)
    evict_local_storage_pods: bool = False
    evict_daemon_set_pods: bool = False
    evict_system_critical_pods: bool = False
    evict_failed_bare_pods: bool = False
    ignore_pvc_pods: bool = False
    ignore_pods_without_pdb: bool = field(default=False, name="ignorePodsWithoutPDB")

    def switched(self) -> set[str]:
        """The protections that the older booleans turn from their default."""
        flags = {
            "PodsWithLocalStorage": self.evict_local_storage_pods,
            "DaemonSetPods": self.evict_daemon_set_pods,
            "SystemCriticalPods": self.evict_system_critical_pods,
            "FailedBarePods": self.evict_failed_bare_pods,
            "PodsWithPVC": self.ignore_pvc_pods,
            "PodsWithoutPDB": self.ignore_pods_without_pdb,
        }
        return {name for name, switched in flags.items() if switched}

    def check(self) -> None:
        if self.priority_threshold.value is not None and self.priority_threshold.name:
            raise InputError("has both value and name", field="priorityThreshold", fix="Keep one of them.")
        if (self.priority_threshold.value or 0) > _CRITICAL:
            raise InputError("is too high", field="priorityThreshold.value", fix=f"Give at most {_CRITICAL}.")
        if self.switched() and (self.pod_protections.default_disabled or self.pod_protections.extra_enabled):
            fix = "Move them all into podProtections."
            raise InputError("cannot go with the evict… and ignore… switches", field="podProtections", fix=fix)
        check_selector(self.label_selector, "labelSelector")
        check_selector(self.namespace_label_selector, "namespaceLabelSelector")
        self.min_seconds()
        with within(field="nodeSelector"):
            parse_selector(self.node_selector)

    def min_seconds(self) -> float | None:
        if (text := self.min_pod_age) is None:
            return None
        if (seconds := parse_duration(text)) is None:
            raise InputError(f"{text!r} is not a duration", field="minPodAge", fix="Write it like 90s, 5m or 1h30m.")
        return seconds


class DefaultEvictor:
    def __init__(self, args: EvictorArgs, cluster: Cluster) -> None:
        self._args, self._cluster, protections = args, cluster, args.pod_protections
        self._switched = args.switched() | {*protections.default_disabled, *protections.extra_enabled}
        self._classes = {each.name for each in protections.config.pods_with_pvc.protected_storage_classes}
        self._pods, self._namespaces = map(optional_selector, (args.label_selector, args.namespace_label_selector))
        self._min_seconds, self._threshold = args.min_seconds(), self._priority_threshold()
        self.node_fit, self.destinations = args.node_fit, parse_selector(args.node_selector)

    def protection(self, pod: Pod) -> str:
        """Why the pod is not evictable, if it is not."""
        if pod.is_mirror or pod.annotations.get("kubernetes.io/config.source", "api") != "api":
            return "it is a static pod"
        return "" if EVICT in pod.annotations else self._by_default(pod) or self._on_request(pod)

    def covers_namespace(self, pod: Pod) -> bool:
        return self._namespaces.matches(namespace_labels(self._cluster, pod.namespace))

    def _by_default(self, pod: Pod) -> str:
        lifted = self._switched
        if not owners_of(pod) and not (pod.phase == "Failed" and "FailedBarePods" in lifted):
            return "it has no owner"
        if pod.is_daemon and "DaemonSetPods" not in lifted:
            return "it belongs to a DaemonSet"
        if pod.priority >= self._threshold and "SystemCriticalPods" not in lifted:
            return f"its priority is {self._threshold} or more"
        if "PodsWithLocalStorage" not in lifted and any(v.empty_dir or v.host_path for v in pod.spec.volumes):
            return "it has local storage"
        return ""

    def _on_request(self, pod: Pod) -> str:
        args, cluster, wanted = self._args, self._cluster, self._switched
        if "PodsWithPVC" in wanted and self._has_protected_claim(pod):
            return "it has a PersistentVolumeClaim"
        if "PodsWithoutPDB" in wanted and not budgets_covering(cluster, pod.shape):
            return "it has no disruption budget"
        if "PodsWithResourceClaims" in wanted and pod.spec.resource_claims:
            return "it has a resource claim"
        if not self._pods.matches(pod.labels):
            return "the evictor's labelSelector leaves it out"
        if args.no_eviction_policy == "Mandatory" and PREFER_NO_EVICTION in pod.annotations:
            return "it is annotated prefer-no-eviction"
        if self._min_seconds is not None:
            started = cluster.now if pod.serial else pod.started
            if started is None or (cluster.now - started).total_seconds() < self._min_seconds:
                return f"it has not run for minPodAge, {args.min_pod_age}"
        if args.min_replicas > 1 and (owner := pod.owner):
            shapes = cluster.pod_index.owned_by(pod.namespace, owner.kind, owner.name)
            if sum(len(cluster.pod_index.members[shape]) for shape in shapes) < args.min_replicas:
                return f"its owner has fewer pods than minReplicas, {args.min_replicas}"
        return ""

    def _has_protected_claim(self, pod: Pod) -> bool:
        """A claim that cannot be looked up counts as protected."""
        names = [
            volume.persistent_volume_claim.claim_name for volume in pod.spec.volumes if volume.persistent_volume_claim
        ]
        claims = [self._cluster.get(PersistentVolumeClaim, f"{pod.namespace}/{name}") for name in names]
        return any(not self._classes or claim is None or claim.class_name in self._classes for claim in claims)

    def _priority_threshold(self) -> int:
        threshold, cluster = self._args.priority_threshold, self._cluster
        if not threshold.name:
            return _CRITICAL if threshold.value is None else threshold.value
        shown = {
            shape.spec.priority_class_name: shape.priority
            for shape in dict.fromkeys(pod.shape for pod in cluster.snapshot.pods)
        }
        known = shown | SYSTEM_PRIORITIES | {each.name: each.value for each in cluster.all(PriorityClass)}
        if threshold.name not in known:
            raise InputError(
                f"there is no PriorityClass {threshold.name!r}",
                field="priorityThreshold.name",
                fix=suggestion(threshold.name, known.keys() - {""}),
            )
        return min(known[threshold.name], _CRITICAL)
