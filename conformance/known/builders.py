"""Builders for the small clusters whose answers are known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from conformance.objects import GROUP, HOST, ZONE, listed, make, owned_by, scenario
from simulator.kube.meta import Document


@dataclass
class Known:
    """`whatif VERB` on these files must print JSON that contains `answer`."""

    verb: str
    files: dict[str, Document]
    answer: Document


def runs(
    objects: list[Document],
    *steps: Document,
    groups: list[Document] | None = None,
    scale_up: Document | None = None,
    **summary: int,
) -> Known:
    files = {"snapshot": listed(objects), "scenario": scenario(*steps, **({"nodeGroups": groups} if groups else {}))}
    return Known("run", files, {"summary": summary} | ({"scaleUp": scale_up} if scale_up else {}))


def holds(objects: list[Document], manifest: Document, replicas: int) -> Known:
    return Known(
        "capacity", {"snapshot": listed(objects), "manifest": manifest}, {"workloads": [{"replicas": replicas}]}
    )


def node(
    name: str,
    cpu: float,
    zone: str = "a",
    group: str = "general",
    pods: int = 110,
    labels: Document | None = None,
    **spec: object,
) -> Document:
    room = {"cpu": str(cpu), "memory": "64Gi", "pods": str(pods)}
    known = {HOST: name, ZONE: zone, GROUP: group}
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    return make("Node", name, labels=known | (labels or {}), spec=spec, status=status)


def empty_group(name: str, cpu: float, zone: str = "a", **fields: object) -> Document:
    return {"name": name, "min": 0, "max": 100, "template": node("template", cpu, zone, name)} | fields


def container(cpu: float, name: str = "main", **fields: object) -> Document:
    return {"name": name, "image": f"{name}:1", "resources": {"requests": {"cpu": f"{round(cpu * 1000)}m"}}} | fields


def workload(kind: str, name: str, cpu: float, replicas: int | None = 1, **pod: Any) -> Document:
    labels = {"app": name}
    spec = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container(cpu)]} | pod},
    }
    made = make(kind, name, "default", spec=spec | ({} if kind == "DaemonSet" else {"replicas": replicas}))
    made["metadata"]["uid"] = f"{kind}-{name}".lower()
    return made


def app(
    name: str, cpu: float, on: Sequence[str | None], kind: str = "ReplicaSet", phase: str = "Running", **pod: Any
) -> list[Document]:
    """A workload with one pod for each entry of `on`; None makes a pending pod."""

    def owned(child: Document, owner: Document) -> Document:
        child["metadata"]["ownerReferences"] = owned_by(owner["kind"], name, owner["metadata"]["uid"])
        return child

    objects = [workload(kind, name, cpu, len(on), **pod)]
    if kind == "Deployment":
        objects.append(owned(workload("ReplicaSet", name, cpu, len(on), **pod), objects[0]))
    owner = objects[-1]
    for i, host in enumerate(on):
        status = (
            {"phase": phase, "conditions": [{"type": "Ready", "status": str(phase == "Running")}]}
            if host
            else {"phase": "Pending"}
        )
        spec = owner["spec"]["template"]["spec"] | ({"nodeName": host} if host else {})
        objects.append(owned(make("Pod", f"{name}-{i}", "default", {"app": name}, spec=spec, status=status), owner))
    return objects


def budget(name: str, of: str, **spec: object) -> Document:
    return make("PodDisruptionBudget", name, "default", spec={"selector": {"matchLabels": {"app": of}}, **spec})


def spread(of: str, over: str, **fields: object) -> list[Document]:
    return [
        {
            "maxSkew": 1,
            "topologyKey": over,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": of}},
        }
        | fields
    ]


def disk(name: str, label: str, *zones: str) -> list[Document]:
    """A bound claim whose volume may attach in any of the zones."""
    terms = [{"matchExpressions": [{"key": label, "operator": "In", "values": [zone]}]} for zone in zones]
    modes = {"accessModes": ["ReadWriteOnce"]}
    volume = {
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": name},
        "claimRef": {"namespace": "default", "name": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
    }
    wanted = {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
    claim = make("PersistentVolumeClaim", name, "default", spec=modes | wanted, status={"phase": "Bound"})
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return [claim, make("PersistentVolume", name, spec=modes | volume, status={"phase": "Bound"})]


def mounts(claim: str) -> list[Document]:
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]


def deschedule(point: str, strategy: str, **args: object) -> Document:
    config = [{"name": "DefaultEvictor", "args": {"nodeFit": True}}, {"name": strategy, "args": args}]
    profile = {"name": "default", "pluginConfig": config, "plugins": {point: {"enabled": [strategy]}}}
    return {
        "deschedule": {
            "policy": {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]}
        }
    }
