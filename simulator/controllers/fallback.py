"""After spot capacity is gone: what it would have taken to keep one replica of each workload on demand."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from simulator.controllers.autoscaler import scale_up
from simulator.controllers.blueprints import copy_of
from simulator.controllers.nodes import change_node, set_cordon
from simulator.controllers.simulation import Simulation
from simulator.controllers.workloads import WorkloadId
from simulator.kube.node import Node


@dataclass(frozen=True, slots=True)
class Fallback:
    nodes: list[Node]
    """The on-demand nodes to add."""
    homeless: list[WorkloadId]
    """Those of which no on-demand node takes a pod."""


def on_demand_fallback(sim: Simulation, down: Collection[WorkloadId]) -> Fallback:
    """Each replica is as the snapshot has it, so without whatever an earlier step did to tie it to spot nodes."""
    cluster, fleet = sim.cluster, sim.fleet
    models = {sim.workloads.of(pod): pod for pod in [*cluster.pending(), *cluster.snapshot.pods] if pod.active}
    groups = [name for name, nodes in fleet.at_start.items() if not all(node.is_spot for node in nodes)]
    with cluster.fork():
        for key in list(sim.controllers):
            sim.set_controller(key, None)
        for pod in cluster.pending():  # they would take the room
            sim.delete(pod)
        for node in [node for node in cluster.nodes if node.is_spot and not node.is_down]:
            change_node(sim, node.name, set_cordon)
        wanted = sorted(each for each in down if each in models)
        kept = {each: sim.create(copy_of(cluster, models[each]), in_turn=False).key for each in wanted}
        sim.settle()
        if groups:
            scale_up(sim, pods=set(kept.values()), groups=groups)
        hosts = {workload: cluster.pods[key].node for workload, key in kept.items() if key in cluster.pods}
        hosts = {workload: name for workload, name in hosts.items() if name and not cluster.nodes[name].is_spot}
        used = [cluster.nodes[name] for name in sorted(set(hosts.values()))]
    return Fallback([node for node in used if node.name not in cluster.nodes], sorted(set(down) - hosts.keys()))
