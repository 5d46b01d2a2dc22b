"""Keeping pods off some nodes for a while."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from simulator.controllers.nodes import change_node, set_cordon
from simulator.controllers.simulation import Simulation


@contextmanager
def cordoned(sim: Simulation, names: Sequence[str]) -> Iterator[None]:
    before = [sim.cluster.nodes[name] for name in names]
    for name in names:
        change_node(sim, name, set_cordon)
    yield
    for node in before:
        sim.cluster.put(node)
