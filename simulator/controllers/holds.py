"""Why a replica that its controller wants does not exist yet."""

from __future__ import annotations

from simulator.cluster import Cluster
from simulator.controllers.blueprints import NOT_ADMITTED
from simulator.controllers.quota import quota_refusal
from simulator.controllers.workloads import ordinal
from simulator.kube.pod import Pod
from simulator.kube.workloads import StatefulSet

AWAITS_NODE = "awaits removal of"
"""With a StatefulSet pod's key, a setting: the dead node on which the pod of that name is stuck terminating."""

_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
_IN_ORDER = "its StatefulSet starts pods in order, and an earlier one is not ready"


class Holds:
    """Valid while no pod becomes ready or stops being so."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._first_unready = cluster, dict[str, int]()

    def reason(self, pod: Pod, in_turn: bool = True) -> str:
        if in_turn and pod.shape.owner and pod.shape.owner.kind == "StatefulSet":
            if dead := self._dead_node(pod):
                return (
                    f"its predecessor is stuck terminating on unreachable node {dead}, and a StatefulSet "
                    "never runs two; delete the node, or taint it out-of-service"
                )
            if ordinal(pod) > self._last_to_start(pod.namespace, pod.shape.owner.name):
                return _IN_ORDER
        refusal = quota_refusal(self._cluster, pod.shape)
        return refusal and NOT_ADMITTED + refusal

    def _dead_node(self, pod: Pod) -> str:
        name, nodes = self._cluster.settings.get((AWAITS_NODE, pod.key), ""), self._cluster.nodes
        if name not in nodes or not nodes[name].is_down:
            return ""
        return "" if any(taint.key == _OUT_OF_SERVICE for taint in nodes[name].spec.taints) else name

    def _last_to_start(self, namespace: str, name: str) -> int:
        key = f"{namespace}/{name}"
        if key not in self._first_unready:
            owner = self._cluster.get(StatefulSet, key)
            in_order = owner is not None and owner.spec.pod_management_policy == "OrderedReady"
            siblings = self._cluster.owned_by(namespace, "StatefulSet", name) if in_order else []
            self._first_unready[key] = min((ordinal(pod) for pod in siblings if not pod.ready), default=2**31)
        return self._first_unready[key]
