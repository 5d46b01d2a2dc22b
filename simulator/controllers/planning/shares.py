"""What a replica costs: the share of its node's price that it takes up."""

from __future__ import annotations

from collections.abc import Mapping

from simulator.controllers.simulation import Simulation
from simulator.kube.quantity import PODS
from simulator.kube.shape import Shape


def cost_of_replicas(sim: Simulation, shape: Shape, on_nodes: Mapping[str, int]) -> float | None:
    """Per hour, for all of them, each by the resource of which it takes most. None if a node has no price."""
    nodes, total = sim.cluster.nodes, 0.0
    wanted = [(amount, nodes.allocatable(name)) for name, amount in (shape.requests | {PODS: 1}).items()]
    for name, count in on_nodes.items():
        price, row = sim.fleet.price_of(nodes[name]), nodes.row_of[name]
        if price is None:
            return None
        total += (
            count * price * max((amount / size for amount, sizes in wanted if (size := sizes.item(row))), default=1)
        )
    return total
