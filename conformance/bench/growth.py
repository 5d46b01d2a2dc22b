"""How much longer a run takes when the cluster and the work in it are both ten times as large."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator

from conformance.bench.large_cluster import node, pod_of, template, workload
from conformance.bench.subject import timed
from conformance.bench.tasks import LOW_NODE_UTILIZATION, Figures
from conformance.objects import GROUP, HOST, ZONE, ZONES, is_in, listed, make, scenario
from simulator.kube.meta import Document

_SMALL, _PODS_A_NODE = 40, 10
_ONE_GIB = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
Case = tuple[list[Document], Document]
"""A cluster, and a scenario for it."""


def _app(name: str, millicores: int, replicas: int, kind: str = "ReplicaSet", style: str = "plain") -> Document:
    pod = template(random.Random(0), name, style)
    pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": f"{millicores}m"}}
    return workload(kind, name, "default", pod, replicas)


def _nodes(size: int) -> list[Document]:
    return [node(5 * index) for index in range(size)]  # every fifth is of one pool


def _running(owner: Document, nodes: list[Document], first: int = 0) -> list[Document]:
    hosts = (nodes[(first + index) % len(nodes)]["metadata"]["name"] for index in range(owner["spec"]["replicas"]))
    return [owner, *(pod_of(owner, index, host) for index, host in enumerate(hosts))]


def _filled(size: int, millicores: int = 500) -> list[Document]:
    nodes = _nodes(size)
    apps = (_running(_app(f"app-{index}", millicores, _PODS_A_NODE), nodes, index) for index in range(size))
    return nodes + [each for app in apps for each in app]


def _budget(name: str) -> Document:
    return make(
        "PodDisruptionBudget", name, "default", spec={"selector": {"matchLabels": {"app": name}}, "maxUnavailable": 1}
    )


def _applying(manifest: Document, **spec: object) -> Document:
    return {"apply": {"manifests": [manifest | {"spec": manifest["spec"] | spec}]}}


def _preempting(size: int, urgent: Document, *others: Document) -> Case:
    urgent["spec"]["template"]["spec"]["priorityClassName"] = "urgent"
    return [*_filled(size, 1500), make("PriorityClass", "urgent", value=1000), *others], scenario(_applying(urgent))


def _preempting_under_budgets(size: int) -> Case:
    return _preempting(size, _app("urgent", 4000, size, "Deployment"), *(_budget(f"app-{n}") for n in range(size)))


def _preempting_with_spread(size: int, counts_victims: bool) -> Case:
    urgent = _app("urgent", 4000, size, "Deployment", "zone-spread")
    if counts_victims:
        of_all = {"labelSelector": {"matchLabels": {"app.kubernetes.io/managed-by": "Helm"}}, "maxSkew": 20}
        urgent["spec"]["template"]["spec"]["topologySpreadConstraints"][0] |= of_all
    return _preempting(size, urgent)


def _preempting_with_volumes(size: int) -> Case:
    urgent = _app("urgent", 4000, size, "StatefulSet")
    claim = {"metadata": {"name": "data"}, "spec": {"storageClassName": "disk", **_ONE_GIB}}
    urgent["spec"] |= {"volumeClaimTemplates": [claim], "podManagementPolicy": "Parallel"}
    disks = make("StorageClass", "disk", provisioner="ebs.csi.aws.com", volumeBindingMode="WaitForFirstConsumer")
    return _preempting(size, urgent, disks)


def _reclaiming(size: int) -> Case:
    """One namespace has borrowed the whole cluster, and another takes back its share."""
    lender = _app("lender", 3000, size, "Deployment")
    lender["metadata"]["namespace"] = "lender"
    shares = {"default": 10 * size, "lender": 5 * size}
    quotas = [make("ElasticQuota", "quota", name, spec={"min": {"cpu": cores}}) for name, cores in shares.items()]
    enabled = {"enabled": [{"name": "CapacityScheduling"}]}
    plugins = {"multiPoint": enabled, "postFilter": enabled | {"disabled": [{"name": "*"}]}}
    return _filled(size, 1500) + quotas, scenario(
        _applying(lender), schedulerConfig={"profiles": [{"plugins": plugins}]}
    )


def _rolling(size: int) -> Case:
    nodes, strategy = _nodes(size), {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    old, new = (_app("web", millicores, 5 * size, "Deployment") for millicores in (500, 600))
    return nodes + _running(old, nodes), scenario(_applying(new, strategy=strategy))


def _own_paces(size: int) -> Document:
    """Times by which the workloads' pods are ready at different moments."""
    return {"workloads": [{"name": f"default/app-{index}", "podStart": 10 + index / 3} for index in range(size)]}


def _at_their_own_pace(size: int, kind: str) -> Case:
    """The workloads are applied twice."""
    releases = ([_app(f"app-{index}", millicores, 5, kind) for index in range(size)] for millicores in (500, 600))
    return _nodes(size), scenario(*({"apply": {"manifests": each}} for each in releases), times=_own_paces(size))


def _wide_upgrade(size: int) -> Case:
    budgets, step = (_budget(f"app-{index}") for index in range(size)), {"selector": HOST, "maxSurge": "33%"}
    return [*_filled(size), *budgets], scenario({"upgrade": step}, times=_own_paces(size))


def _drain_that_scales_up(size: int) -> Case:
    return _filled(size, 1500), scenario({"drain": _DRAIN["drain"] | {"scaleUp": True}})


def _many_groups_grow(size: int) -> Case:
    """One team's group for every ten nodes, and for each a release that needs twenty more."""
    cluster, releases = _filled(size), []
    for index, each in enumerate(each for each in cluster if each["kind"] == "Node"):
        each["metadata"]["labels"][GROUP] = f"team-{index // 10}"
    for team in range(size // 10):
        releases.append(release := _app(f"large-{team}", 8000, 30, "Deployment"))
        release["spec"]["template"]["spec"]["nodeSelector"] = {GROUP: f"team-{team}"}
    return cluster, scenario({"apply": {"manifests": releases}}, {"scaleUp": {}})


def _rolling_groups(size: int) -> Case:
    def applying(millicores: int) -> Document:
        group = {"size": 4, "workerTemplate": _app("llm", millicores, 1)["spec"]["template"]}
        return _applying(make("LeaderWorkerSet", "llm", "default", spec={}), replicas=size, leaderWorkerTemplate=group)

    return _nodes(size), scenario(applying(500), applying(600))


def _local_volumes(size: int) -> Case:
    disk = {"accessModes": ["ReadWriteOnce"], "storageClassName": "local"}
    objects = [
        make(
            "StorageClass",
            "local",
            provisioner="kubernetes.io/no-provisioner",
            volumeBindingMode="WaitForFirstConsumer",
        )
    ]
    for index, host in enumerate(2 * _nodes(size)):
        there = {"nodeSelectorTerms": [{"matchExpressions": [is_in(HOST, host["metadata"]["name"])]}]}
        spec = disk | {"capacity": {"storage": "1Gi"}, "local": {"path": "/mnt"}, "nodeAffinity": {"required": there}}
        objects.append(make("PersistentVolume", f"disk-{index}", spec=spec))
    claim = {"metadata": {"name": "data"}, "spec": disk | _ONE_GIB}
    stateful = _app("db", 500, size // 2, "StatefulSet")
    step = _applying(stateful, volumeClaimTemplates=[claim], podManagementPolicy="Parallel")
    return _filled(size) + objects, scenario(step)


def _beside_pending(size: int, step: Document) -> Case:
    too_large = [_app(f"large-{index}", 64_000 + index, 1) for index in range(size)]
    return [*_filled(size), *too_large, *(pod_of(each, 0) for each in too_large)], scenario(step)


def _one_budget(size: int) -> Case:
    nodes = _nodes(size)
    return [*nodes, *_running(_app("web", 500, _PODS_A_NODE * size), nodes), _budget("web")], scenario(_DRAIN)


def _beside_refused(size: int) -> Case:
    quota = make("ResourceQuota", "team", "default", spec={"hard": {"pods": str(_PODS_A_NODE * size)}})
    return [*_filled(size), quota], scenario(_applying(_app("refused", 100, 5 * size, "Deployment")), _DRAIN)


def _uneven(size: int) -> Case:
    step = {"deschedule": {"policy": LOW_NODE_UTILIZATION}}
    return _filled(size // 2, 1200) + _nodes(size)[size // 2 :], scenario(step)


def _fragmented(size: int) -> Case:
    step = {"defragment": {"manifests": [_app("large", 12_000, size // 10, "Deployment")], "maxMoves": size}}
    return _filled(size, 800), scenario(step)


_DRAIN: Document = {"drain": {"selector": f"{ZONE}={ZONES[0]}"}}
CASES: dict[str, Callable[[int], Case]] = {
    "preemption with spread": lambda size: _preempting_with_spread(size, counts_victims=False),
    "preemption with budgets": _preempting_under_budgets,
    "preemption of pods that a spread counts": lambda size: _preempting_with_spread(size, counts_victims=True),
    "preemption with volumes": _preempting_with_volumes,
    "preemption under ElasticQuotas": _reclaiming,
    "a rollout of one pod at a time": _rolling,
    "local volumes": _local_volumes,
    "an ordered StatefulSet": lambda size: (
        _filled(size),
        scenario(_applying(_app("db", 500, 2 * size, "StatefulSet"))),
    ),
    "rollouts that each have their own pace": lambda size: _at_their_own_pace(size, "Deployment"),
    "ordered StatefulSets that each have their own pace": lambda size: _at_their_own_pace(size, "StatefulSet"),
    "a rollout of a LeaderWorkerSet": _rolling_groups,
    "an upgrade beside pending pods": lambda size: _beside_pending(size, {"upgrade": {"selector": HOST}}),
    "an upgrade of a third at a time, under budgets": _wide_upgrade,
    "a drain that scales up": _drain_that_scales_up,
    "a scale-up of many groups": _many_groups_grow,
    "a drain beside pending pods": lambda size: _beside_pending(size, _DRAIN),
    "a drain beside pods that a quota refuses": _beside_refused,
    "a drain under one large budget": _one_budget,
    "LowNodeUtilization": _uneven,
    "defragmenting": _fragmented,
}


def time_growth() -> Iterator[tuple[str, Figures]]:
    for name, case in CASES.items():
        sizes = map(case, (_SMALL, 10 * _SMALL))
        runs = [timed("run", snapshot=listed(objects), scenario=steps) for objects, steps in sizes]
        small, large = (run.answer["seconds"]["simulate"] for run in runs)
        moved = runs[1].answer["summary"]["placed"]
        yield name, {"small s": small, "large s": large, "times": large / small, "placed in the large": moved}
