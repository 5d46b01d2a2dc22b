"""Namespaces, classes, quotas, budgets, Services and HPAs, each with the status its controller would write."""

from __future__ import annotations

import math
from collections.abc import Iterator

from simulator.demo.objects import EBS, digest, make
from simulator.demo.pods import live_requests
from simulator.demo.tables import APPS, PRIORITIES, SPACES, App
from simulator.demo.templates import labels, resources, selector
from simulator.kube.meta import Document


def cluster_settings() -> Iterator[Document]:
    for name, space in SPACES.items():
        marks = {"kubernetes.io/metadata.name": name, "team": space.team}
        marks |= {"istio-injection": "enabled"} if space.mesh else {}
        yield make("Namespace", name, meta={"labels": marks}, status={"phase": "Active"})
        if space.quota:
            yield _quota(name, *space.quota)
        if space.default_requests:
            amounts = resources(*space.default_requests)
            limit = {"type": "Container", "defaultRequest": amounts["requests"], "default": amounts["limits"]}
            yield make("LimitRange", "defaults", name, spec={"limits": [limit]})
    for name, value in PRIORITIES.items():
        policy = "Never" if name == "batch" else "PreemptLowerPriority"
        yield make("PriorityClass", name, value=value, globalDefault=name == "standard", preemptionPolicy=policy)
    default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    for name, meta in (("gp3", default), ("io2", {})):
        yield make("StorageClass", name, meta=meta, provisioner=EBS, volumeBindingMode="WaitForFirstConsumer")
    yield make("RuntimeClass", "nvidia", handler="nvidia")
    yield make("CSIDriver", EBS, spec={"attachRequired": True, "storageCapacity": False})


def _quota(namespace: str, cores: int, gib: int) -> Document:
    apps = [app for app in APPS if app.namespace == namespace and app.state != "Succeeded"]
    cpu, memory = (sum(app.replicas * live_requests(app)[i] for app in apps) for i in (0, 1))
    hard = {"requests.cpu": str(cores), "requests.memory": f"{gib}Gi"}
    used = {f"requests.{resource}": amount for resource, amount in resources(cpu, memory)["requests"].items()}
    return make("ResourceQuota", "compute", namespace, spec={"hard": hard}, status={"hard": hard, "used": used})


def companions(app: App) -> Iterator[Document]:
    meta = {"labels": labels(app)}
    if app.kind in ("Deployment", "StatefulSet") and app.priority != "batch":
        address = "None" if app.kind == "StatefulSet" else "172.20.{}.{}".format(*digest(app.name)[:2])
        ports = [{"name": "http", "port": 80, "protocol": "TCP", "targetPort": 8080}]
        spec = {"type": "ClusterIP", "clusterIP": address, "selector": selector(app)["matchLabels"], "ports": ports}
        yield make("Service", app.name, app.namespace, meta, spec=spec)
    if app.hpa_max:
        yield _autoscaler(app)
    for i, (rule, amount) in enumerate(app.budgets):
        yield _budget(app, f"{app.name}-legacy" if i else app.name, rule, amount)


def _autoscaler(app: App) -> Document:
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": app.kind, "name": app.name},
        "minReplicas": max(2, app.replicas // 2),
        "maxReplicas": app.hpa_max,
        "metrics": [
            {
                "type": "Resource",
                "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}},
            }
        ],
    }
    status = {"currentReplicas": app.replicas, "desiredReplicas": app.replicas}
    return make("HorizontalPodAutoscaler", app.name, app.namespace, {"labels": labels(app)}, spec=spec, status=status)


def _budget(app: App, name: str, rule: str, amount: int | str) -> Document:
    pods = amount if isinstance(amount, int) else math.ceil(app.replicas * int(amount.removesuffix("%")) / 100)
    desired = pods if rule == "minAvailable" else app.replicas - pods
    status = {
        "observedGeneration": 1,
        "expectedPods": app.replicas,
        "currentHealthy": app.replicas,
        "desiredHealthy": desired,
        "disruptionsAllowed": app.replicas - desired,
    }
    meta, spec = {"labels": labels(app), "generation": 1}, {"selector": selector(app), rule: amount}
    return make("PodDisruptionBudget", name, app.namespace, meta, spec=spec, status=status)
