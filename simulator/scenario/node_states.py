"""Nodes and groups before and after a run."""

from __future__ import annotations

from collections import Counter

from simulator.analysis.history import History
from simulator.cluster import Cluster
from simulator.devices.totals import DeviceUse, devices_on, main_devices
from simulator.engine.simulation import Simulation
from simulator.grouping import grouped
from simulator.kube.node import Node
from simulator.kube.quantity import CPU, MEMORY, PODS, to_amount
from simulator.nodegroups.offerings import total_price
from simulator.scenario.result import GroupState, NodeState, NodeUse


def _devices(cluster: Cluster) -> dict[str, DeviceUse]:
    names = cluster.nodes.row_of if cluster.count("ResourceSlice") else {}
    return {name: main_devices(devices_on(cluster, name)) for name in names}


def node_use(cluster: Cluster, devices: dict[str, DeviceUse]) -> dict[str, NodeUse]:
    cpu, memory, pods = (cluster.nodes.requested(resource).tolist() for resource in (CPU, MEMORY, PODS))
    uses = {name: NodeUse(cpu[row], memory[row], pods[row]) for name, row in cluster.nodes.row_of.items()}
    for name, use in devices.items():
        uses[name].devices = use.allocated
    return uses


def node_size(node: Node, devices: DeviceUse | None) -> NodeUse:
    sizes = node.allocatable
    cpu, memory, pods = [to_amount(resource, sizes.get(resource, 0)) for resource in (CPU, MEMORY, PODS)]
    return NodeUse(cpu, memory, pods, devices.total if devices else 0)


class Baseline:
    """Made before anything changes."""

    def __init__(self, sim: Simulation) -> None:
        self._devices = _devices(sim.cluster)
        self._sim, self._nodes, self._use = sim, list(sim.cluster.nodes), node_use(sim.cluster, self._devices)
        self.cost = self._sim.fleet.cost_of(self._nodes)

    def cost_now(self) -> float | None:
        return self._sim.fleet.cost_of(self._sim.cluster.nodes)

    def cost_change(self, history: History) -> float | None:
        fleet, nodes = self._sim.fleet, self._sim.cluster.nodes
        came = fleet.cost_of(nodes[name] for name in history.new_nodes if name in nodes and name not in self._use)
        went = fleet.cost_of(
            {node.name: node for node in history.removed if node.name in self._use and node.name not in nodes}.values()
        )
        return None if came is None or went is None else round(came - went, 6)

    def nodes(self, history: History) -> list[NodeState]:
        cluster, states = self._sim.cluster, []
        now = node_use(cluster, devices := _devices(cluster))
        for name, node in sorted(({node.name: node for node in self._nodes} | history.new_nodes).items()):
            node = cluster.nodes[name] if name in now else node
            before, after = self._use.get(name), now.get(name)
            mark = "removed" if after is None else history.marks.get(name, "" if before else "added")
            states.append(
                NodeState(
                    name,
                    self._sim.fleet.group_of(node),
                    node.zone,
                    node_size(node, devices.get(name) or self._devices.get(name)),
                    before,
                    after,
                    mark,
                    node.instance_type,
                    node.is_spot,
                )
            )
        return states

    def groups(self, history: History) -> list[GroupState]:
        group_of, price_of = self._sim.fleet.group_of, self._sim.fleet.price_of
        before, after = grouped(self._nodes, group_of), grouped(self._sim.cluster.nodes, group_of)
        costs_before = {name: total_price(map(price_of, nodes)) for name, nodes in before.items()}
        costs_after = {  # most groups are as they were
            name: costs_before[name] if nodes == before.get(name) else total_price(map(price_of, nodes))
            for name, nodes in after.items()
        }
        added, removed = history.added_by_group(), Counter(map(group_of, history.removed))
        return [
            GroupState(
                name, len(before.get(name, ())), len(after.get(name, ())), added[name], removed[name],
                costs_before.get(name, 0), costs_after.get(name, 0),
            )
            for name in sorted(before.keys() | after.keys() | added.keys())
        ]  # fmt: skip
