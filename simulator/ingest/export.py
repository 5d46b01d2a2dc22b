"""The kubectl commands that make a dump."""

from __future__ import annotations

from simulator.kube.kinds import KINDS
from simulator.kube.redact import READ_CONFIG_MAPS

# kubectl prints nothing at all if one type is unknown to the cluster, so add-ons' kinds go in commands of their own.
_ADD_ONS = ("ConfigMap", "NodePool", "MachineDeployment", "PodGroup", "ElasticQuota", "NodeMetrics", "PodMetrics")
BUILT_IN_KINDS = tuple(kind for kind in KINDS if kind not in _ADD_ONS)


def _export(file: str, *kinds: str) -> str:
    types = (f"{KINDS[k].plural}.{KINDS[k].group}" if k in _ADD_ONS else KINDS[k].plural for k in kinds)
    return f"kubectl get {','.join(types)} --all-namespaces -o json > {file}"


EXPORT_COMMAND = _export("cluster.json", *BUILT_IN_KINDS)

EXTRA_EXPORTS: dict[str, str] = {
    "Cluster Autoscaler's group sizes and priorities": (
        f"kubectl get configmaps {' '.join(sorted(READ_CONFIG_MAPS))} -n kube-system --ignore-not-found"
        " -o json > autoscaler.json"
    ),
    "Karpenter's NodePools": _export("nodepools.json", "NodePool"),
    "Cluster API's group sizes": _export("machinedeployments.json", "MachineDeployment"),
    "Actual usage, from metrics-server": _export("metrics.json", "NodeMetrics", "PodMetrics"),
    "PodGroups of scheduler-plugins": _export("podgroups.json", "PodGroup"),
    "ElasticQuotas of scheduler-plugins": _export("elasticquotas.json", "ElasticQuota"),
}
"""What each optional export adds, and its command."""
