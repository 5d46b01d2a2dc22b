"""Situations that other simulators and autoscalers have answered wrongly, each with its right answer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from conformance.known.builders import (
    Known,
    app,
    budget,
    container,
    deschedule,
    disk,
    empty_group,
    holds,
    mounts,
    node,
    runs,
    spread,
    workload,
)
from conformance.objects import HOST, ZONE, is_in, make
from simulator.kube.meta import Document

SCALE_UP: Document = {"scaleUp": {}}


def ten_large_pods_and_one_gap(**old: Any) -> list[Document]:
    hosts = [f"old-{i}" for i in range(10)]
    nodes = [node(n, 9, labels={"age": "old"}, **old) for n in hosts] + [node(f"small-{i}", 4) for i in range(20)]
    return [*nodes, node("spare", 9), *app("big", 8, hosts)]


def evictions_drain_uses_up_the_room_it_counts_on() -> Known:
    return runs(ten_large_pods_and_one_gap(), {"drain": {"selector": "age=old"}}, evicted=10, rescheduled=1, pending=9)


def evictions_node_fit_uses_up_the_room_it_counts_on() -> Known:
    cluster = ten_large_pods_and_one_gap(taints=[{"key": "retiring", "effect": "NoSchedule"}])
    return runs(cluster, deschedule("deschedule", "RemovePodsViolatingNodeTaints"), evicted=1, rescheduled=1, pending=0)


def evictions_budget_recovers_only_when_a_replacement_lands() -> Known:
    cluster = [node("n0", 4), node("n1", 1), *app("web", 1, ["n0"] * 3), budget("web", "web", maxUnavailable=1)]
    return runs(cluster, {"drain": {"nodes": ["n0"]}}, evicted=2, rescheduled=1, pending=1, blocked=1)


def evictions_two_budgets_on_one_pod_block_it() -> Known:
    budgets = [budget(name, "web", maxUnavailable=1) for name in ("one", "two")]
    return runs(
        [node("n0", 4), node("n1", 4), *app("web", 1, ["n0", "n1"]), *budgets],
        {"drain": {"nodes": ["n0"]}},
        evicted=0,
        blocked=1,
    )


def one_replica_a_node(**rule: object) -> list[Document]:
    hosts = ["n0", "n1", "n2"]
    return [*(node(n, 8) for n in hosts), *app("web", 1, hosts, topologySpreadConstraints=spread("web", HOST, **rule))]


def evictions_drained_node_is_still_a_spread_domain() -> Known:
    return runs(one_replica_a_node(), {"drain": {"nodes": ["n0"]}}, evicted=1, pending=1)


def evictions_removed_node_is_no_spread_domain() -> Known:
    return runs(
        one_replica_a_node(), {"drain": {"nodes": ["n0"]}}, {"removeNodes": {"nodes": ["n0"]}}, rescheduled=1, pending=0
    )


def three_replicas_a_zone() -> list[Document]:
    web = app("web", 1, ["node-a", "node-b", "node-c"] * 3, topologySpreadConstraints=spread("web", ZONE))
    return [*(node(f"node-{z}", 32, zone=z) for z in "abc"), *web, budget("web", "web", minAvailable=9)]


def evictions_outage_ignores_budgets_and_keeps_the_dead_zone() -> Known:
    return runs(three_replicas_a_zone(), {"fail": {"selector": f"{ZONE}=a"}}, evicted=3, blocked=0, pending=3)


def autoscaling_adds_nothing_in_a_dead_zone() -> Known:
    return runs(three_replicas_a_zone(), {"fail": {"selector": f"{ZONE}=a"}}, SCALE_UP, nodesAdded=0, pending=3)


def evictions_preempted_pods_are_rescheduled() -> Known:
    cluster = [node("n0", 4), node("n1", 2), make("PriorityClass", "high", value=1000), *app("batch", 1, ["n0"] * 2)]
    return runs(
        cluster,
        {"apply": {"manifests": [workload("Deployment", "api", 4, priorityClassName="high")]}},
        evicted=2,
        rescheduled=2,
        pending=0,
    )


def rollout(cpu: int) -> tuple[list[Document], Document]:
    update = workload("Deployment", "web", 1, 3, containers=[container(1, image="main:2")])
    return [node("n0", cpu), *app("web", 1, ["n0"] * 3, "Deployment")], {"apply": {"manifests": [update]}}


def evictions_rollout_replaces_the_old_pods() -> Known:
    return runs(*rollout(cpu=4), placed=3, pending=0)


def evictions_rollout_stalls_without_room_to_surge() -> Known:
    return runs(*rollout(cpu=3), placed=0, pending=1)


def autoscaling_pending_daemon_pod_adds_no_node() -> Known:
    pinned = {
        "requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchFields": [is_in("metadata.name", "n0")]}]
        }
    }
    daemons, pod = app("agent", 0.5, [None], "DaemonSet")
    pod["spec"] = pod["spec"] | {"affinity": {"nodeAffinity": pinned}}
    return runs([node("n0", 2), *app("web", 2, ["n0"]), daemons, pod], SCALE_UP, nodesAdded=0, pending=1)


def autoscaling_daemon_with_only_limits_takes_room() -> Known:
    agent = workload("DaemonSet", "agent", 0, containers=[container(0, resources={"limits": {"cpu": "500m"}})])
    return runs(
        [agent, *app("web", 1.8, [None])],
        SCALE_UP,
        groups=[empty_group("small", 2), empty_group("large", 4)],
        scale_up={"large": 1},
        nodesAdded=1,
        pending=0,
    )


def autoscaling_daemon_holds_its_port_on_new_nodes() -> Known:
    listening = [container(0.1, ports=[{"containerPort": 8080, "hostPort": 8080}])]
    cluster = [workload("DaemonSet", "agent", 0, containers=listening), *app("web", 0, [None], containers=listening)]
    return runs(cluster, SCALE_UP, groups=[empty_group("pool", 4)], nodesAdded=0, pending=1)


def autoscaling_grows_in_the_zone_of_the_volume() -> Known:
    label = "topology.ebs.csi.aws.com/zone"
    nodes = [node(f"node-{z}", 2, zone=z, labels={label: z}) for z in "ab"]
    cluster = [
        *nodes,
        *app("web", 2, ["node-a", "node-b"]),
        *disk("data", label, "b"),
        *app("db", 1, [None], volumes=mounts("data")),
    ]
    return runs(cluster, SCALE_UP, scale_up={"general": 1}, nodesAdded=1, pending=0)


def autoscaling_hpa_maximum_with_daemon_overhead() -> Known:
    target = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "minReplicas": 2,
        "maxReplicas": 12,
    }
    hpa = make("HorizontalPodAutoscaler", "web", "default", spec=target)
    cluster = [node("n0", 4), *app("agent", 0.5, ["n0"], "DaemonSet"), *app("web", 1, ["n0"] * 2, "Deployment"), hpa]
    return runs(cluster, {"scale": {"toHpaMax": True}}, SCALE_UP, nodesAdded=3, pending=0)


def autoscaling_removes_several_nodes_at_once() -> Known:
    hosts = [f"n{i}" for i in range(6)]
    return runs([*(node(n, 4) for n in hosts), *app("web", 1, hosts)], {"scaleDown": {}}, nodesRemoved=4, pending=0)


def autoscaling_capacity_leaves_out_finished_pods() -> Known:
    pods = [o for phase in ("Running", "Succeeded", "Failed") for o in app(phase.lower(), 0.4, ["n0"], phase=phase)]
    return holds([node("n0", 1, pods=2), *pods], workload("Deployment", "web", 0.4), 1)


def autoscaling_capacity_adds_sidecars() -> Known:
    return holds(
        [node("n0", 4)],
        workload("Deployment", "web", 1, initContainers=[container(1, "mesh", restartPolicy="Always")]),
        2,
    )


def autoscaling_capacity_does_not_pool_free_cpu() -> Known:
    return holds([node(f"n{i}", 8) for i in range(10)], workload("Deployment", "web", 12), 0)


def autoscaling_capacity_stops_at_the_quota() -> Known:
    quota = make(
        "ResourceQuota",
        "cpu",
        "default",
        spec={"hard": {"requests.cpu": "1"}},
        status={"hard": {"requests.cpu": "1"}, "used": {"requests.cpu": "1"}},
    )
    return holds([node("n0", 9), *app("old", 1, ["n0"]), quota], workload("Deployment", "web", 0.5), 0)


SITUATIONS: dict[str, Callable[[], Known]] = {
    name: build for name, build in sorted(globals().items()) if name.startswith(("evictions_", "autoscaling_"))
}
