"""A table row as its team would write it: the pod template and the workload around it."""

from __future__ import annotations

from simulator.demo.objects import ARCH, GPU, HOST, POOL, ZONE, ZONES, make
from simulator.demo.tables import POOLS, SPACES, App
from simulator.kube.meta import Document

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_TAINTS = {pool.name: pool.taint for pool in POOLS}


def labels(app: App) -> dict[str, str]:
    return {"app": app.name, "team": SPACES[app.namespace].team}


def selector(app: App) -> Document:
    return {"matchLabels": {"app": app.name}}


def resources(cpu: int, memory: int, gpus: int = 0) -> Document:
    size = f"{memory}Mi" if memory % 1024 else f"{memory // 1024}Gi"
    shared = {"memory": size} | ({GPU: str(gpus)} if gpus else {})
    return {"requests": {"cpu": f"{cpu}m" if cpu % 1000 else str(cpu // 1000)} | shared, "limits": shared}


def pod_template(app: App, version: str = "1.8.2") -> Document:
    container: Document = {"name": app.name, "image": f"images.example/{app.namespace}/{app.name}:{version}"}
    container["resources"] = resources(app.cpu, app.memory, app.gpus) if app.cpu else {}
    spec: Document = {"containers": [container], "priorityClassName": app.priority, **_placement_rules(app)}
    spec["restartPolicy"] = "Never" if app.kind in ("Job", "CronJob", "Pod") else "Always"
    if "scratch" in app.traits:
        spec["volumes"] = [{"name": "scratch", "emptyDir": {}}]
        container["volumeMounts"] = [{"name": "scratch", "mountPath": "/scratch"}]
    if app.disk_gib:
        container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    meta: Document = {"labels": labels(app)}
    if "pinned" in app.traits:
        meta["annotations"] = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    return {"metadata": meta, "spec": spec}


def _placement_rules(app: App) -> Document:
    rules: Document = {}
    wanted = {
        POOL: app.pool,
        ARCH: "amd64" if "amd64" in app.traits else "",
        ZONE: ZONES[0] if "one-zone" in app.traits else "",
    }
    if node_selector := {label: value for label, value in wanted.items() if value}:
        rules["nodeSelector"] = node_selector
    if app.kind == "DaemonSet":
        rules["tolerations"] = [{"operator": "Exists"}]
    elif taint := _TAINTS.get(app.pool):
        rules["tolerations"] = [{"key": taint[0], "operator": "Equal", "value": taint[1], "effect": "NoSchedule"}]
    if "one-per-node" in app.traits:
        rules["affinity"] = {"podAntiAffinity": {REQUIRED: [{"labelSelector": selector(app), "topologyKey": HOST}]}}
    for trait, when in (("hard-spread", "DoNotSchedule"), ("soft-spread", "ScheduleAnyway")):
        if trait in app.traits:
            spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": when, "labelSelector": selector(app)}
            rules["topologySpreadConstraints"] = [spread]
    return rules


def claim_spec(app: App) -> Document:
    wanted = {"requests": {"storage": f"{app.disk_gib}Gi"}}
    return {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "gp3",
        "volumeMode": "Filesystem",
        "resources": wanted,
    }


def workload_spec(app: App, version: str = "1.8.2") -> Document:
    template = pod_template(app, version)
    if app.kind in ("Job", "CronJob"):
        return {"parallelism": app.replicas, "completions": app.replicas, "template": template}
    spec: Document = {"selector": selector(app), "template": template}
    if app.kind == "DaemonSet":
        return spec | {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}}}
    spec["replicas"] = app.replicas
    if app.kind == "StatefulSet":
        claims = [{"metadata": {"name": "data"}, "spec": claim_spec(app)}]
        return spec | {"serviceName": app.name, "podManagementPolicy": "OrderedReady", "volumeClaimTemplates": claims}
    surge, down = (1, 0) if "no-downtime" in app.traits else ("25%", "25%")
    return spec | {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": down}}}


def manifest(app: App, version: str) -> Document:
    """The workload as it would stand in a release, before any cluster has seen it."""
    meta = {"name": app.name, "namespace": app.namespace, "labels": labels(app)}
    return make(app.kind, app.name, spec=workload_spec(app, version)) | {"metadata": meta}
