"""A production-shaped cluster of any size (30 pods a node), and a release to schedule on it."""

from __future__ import annotations

import hashlib
import random
import uuid
from collections.abc import Iterator, Sequence

from conformance.objects import GROUP, HOST, ZONE, ZONES, make, owned_by
from simulator.kube.meta import Document

POOLS = {"general": (16, 64, "m6i.4xlarge"), "compute": (32, 64, "c6i.8xlarge"), "memory": (16, 128, "r6i.4xlarge")}
DAEMONS = ["cni", "kube-proxy", "logs", "metrics"]
STYLES = ["plain"] * 8 + ["zone-spread"] * 4 + ["one-per-node"] * 3 + ["prefer-apart"] * 3 + ["memory-pool"] * 2
PODS_PER_NODE, TEAMS = 30, 40


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def template(r: random.Random, app: str, style: str) -> Document:
    labels = {"app": app, "app.kubernetes.io/managed-by": "Helm"}
    own = {"labelSelector": {"matchLabels": {"app": app}}}
    requests = {"cpu": f"{r.randrange(50, 700, 10)}m", "memory": f"{r.randrange(128, 2560, 32)}Mi"}
    container = {
        "name": "main",
        "image": f"images.example/{app}:1.0",
        "ports": [{"containerPort": 8080}],
        "env": [{"name": f"SETTING_{i}", "value": digest(f"{app}{i}")[:24]} for i in range(8)],
        "resources": {"requests": requests, "limits": {"memory": requests["memory"]}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 10},
    }
    rules: dict[str, Document] = {
        "plain": {},
        "daemon": {"tolerations": [{"operator": "Exists"}]},
        "zone-spread": {
            "topologySpreadConstraints": [
                {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"} | own
            ]
        },
        "one-per-node": {
            "affinity": {
                "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": HOST} | own]}
            }
        },
        "prefer-apart": {
            "affinity": {
                "podAntiAffinity": {
                    "preferredDuringSchedulingIgnoredDuringExecution": [
                        {"weight": 100, "podAffinityTerm": {"topologyKey": HOST} | own}
                    ]
                }
            }
        },
        "memory-pool": {
            "nodeSelector": {GROUP: "memory"},
            "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        },
    }
    if style == "daemon":
        container["resources"] = {"requests": {"cpu": "50m", "memory": "64Mi"}}
    return {"metadata": {"labels": labels}, "spec": {"containers": [container]} | rules[style]}


def workload(kind: str, name: str, namespace: str, pod: Document, replicas: int | None) -> Document:
    spec = {"selector": {"matchLabels": {"app": name}}, "template": pod}
    return make(kind, name, namespace, spec=spec | ({} if replicas is None else {"replicas": replicas}))


def pod_of(owner: Document, index: int, node: str | None = None) -> Document:
    meta, source = owner["metadata"], owner["spec"]["template"]
    name = f"{meta['name']}-{index}"
    pod = make("Pod", name, meta["namespace"], source["metadata"]["labels"], spec=dict(source["spec"]))
    pod["metadata"]["ownerReferences"] = owned_by(owner["kind"], meta["name"], meta.get("uid", "0"))
    if node:
        since, token = "2026-01-01T00:00:00Z", f"kube-api-access-{digest(name)[:5]}"
        container = source["spec"]["containers"][0]
        pod["metadata"] |= {"uid": str(uuid.UUID(digest(name)[:32])), "creationTimestamp": since}
        pod["spec"] |= {
            "nodeName": node,
            "containers": [
                container
                | {"volumeMounts": [{"name": token, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}]}
            ],
            "volumes": [{"name": token, "projected": {"sources": [{"configMap": {"name": "kube-root-ca.crt"}}]}}],
        }
        conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
        pod["status"] = {
            "phase": "Running",
            "startTime": since,
            "conditions": [
                {"type": c, "status": "True", "lastProbeTime": None, "lastTransitionTime": since} for c in conditions
            ],
            "containerStatuses": [
                {
                    "name": "main",
                    "ready": True,
                    "restartCount": 0,
                    "image": container["image"],
                    "state": {"running": {"startedAt": since}},
                    "imageID": f"{container['image']}@sha256:{digest(meta['name'])}",
                    "containerID": f"containerd://{digest(name)}",
                }
            ],
        }
    return pod


def node(index: int) -> Document:
    pool = ["general", "general", "general", "compute", "memory"][index % 5]
    cores, gib, instance = POOLS[pool]
    name = f"node-{index:05}"
    labels = {
        HOST: name,
        ZONE: ZONES[index % 3],
        GROUP: pool,
        "node.kubernetes.io/instance-type": instance,
    }
    taints = {"taints": [{"key": "dedicated", "value": pool, "effect": "NoSchedule"}]} if pool == "memory" else {}
    status = {
        "capacity": {"cpu": str(cores), "memory": f"{gib}Gi", "pods": "110"},
        "allocatable": {"cpu": f"{cores * 1000 - 110}m", "memory": f"{gib * 1024 - 3000}Mi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return make(
        "Node",
        name,
        labels=labels | {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"},
        spec=taints,
        status=status,
    )


def cluster(size: int) -> Iterator[Document]:
    r = random.Random(size)
    nodes = [node(i) for i in range(size)]
    yield from (make("Namespace", name) for name in ["kube-system", *(f"team-{i}" for i in range(TEAMS))])
    yield from nodes

    def identified(owner: Document) -> Document:
        owner["metadata"]["uid"] = str(uuid.UUID(digest(owner["metadata"]["name"])[:32]))
        return owner

    for name in DAEMONS:
        yield (owner := identified(workload("DaemonSet", name, "kube-system", template(r, name, "daemon"), None)))
        yield from (pod_of(owner, i, n["metadata"]["name"]) for i, n in enumerate(nodes))
    spare_cpu = [int(n["status"]["allocatable"]["cpu"][:-1]) - 200 for n in nodes]
    spare_memory = [int(n["status"]["allocatable"]["memory"][:-2]) - 256 for n in nodes]
    left, apps = size * (PODS_PER_NODE - len(DAEMONS)), 0
    while left:
        name, style, apps = f"app-{apps}", r.choice(STYLES), apps + 1
        pod = template(r, name, style)
        cpu, memory = (int(q.rstrip("mMi")) for q in pod["spec"]["containers"][0]["resources"]["requests"].values())
        drawn = r.sample(range(size), min(size, 400))
        hosts = [
            i
            for i in drawn
            if (i % 5 == 4) == (style == "memory-pool") and spare_cpu[i] >= cpu and spare_memory[i] >= memory
        ]
        if style == "zone-spread":
            hosts = [
                i for trio in zip(*([i for i in hosts if i % 3 == z] for z in range(3)), strict=False) for i in trio
            ]
        hosts = hosts[: min(left, r.choice([2, 3, 6, 12, 30, 60]))]
        yield (owner := identified(workload("ReplicaSet", name, f"team-{apps % TEAMS}", pod, len(hosts))))
        for i, host in enumerate(hosts):
            spare_cpu[host] -= cpu
            spare_memory[host] -= memory
            yield pod_of(owner, i, nodes[host]["metadata"]["name"])
        left -= len(hosts)


def release(size: int, styles: Sequence[str] = STYLES) -> list[Document]:
    """Two new pods a node, in workloads of 20 that use every style."""
    r = random.Random(-size)
    names = [f"new-{i}" for i in range(max(1, size // 10))]
    return [
        workload("ReplicaSet", n, f"team-{i % TEAMS}", template(r, n, styles[i % len(styles)]), 20)
        for i, n in enumerate(names)
    ]
