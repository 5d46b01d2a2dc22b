"""A strategy is its arguments, as the policy gives them, and what it does with them."""

from __future__ import annotations

from typing import ClassVar, Literal

from msgspec import field

from simulator.controllers.descheduler.args import Names, check_selector, optional_selector
from simulator.controllers.descheduler.cycle import Turn
from simulator.kube.meta import Part
from simulator.kube.pod import Pod
from simulator.kube.selectors import LabelSelector

Point = Literal["deschedule", "balance"]


class Strategy(Part):
    """The class's name is the plugin's."""

    point: ClassVar[Point] = "deschedule"

    def check(self) -> None:
        """Raise InputError for what the descheduler would refuse to start with."""

    def run(self, turn: Turn) -> None:
        raise NotImplementedError


class NamespacedStrategy(Strategy):
    namespaces: Names = field(default_factory=Names)

    def check(self) -> None:
        self.namespaces.check("namespaces")

    def pods(self, turn: Turn, finished: bool = False) -> list[Pod]:
        """Those that its arguments cover, node by node, evictable or not."""
        cluster = turn.cycle.sim.cluster
        covered = {name for name in cluster.pod_index.namespaces if self.namespaces.admits([name])}
        on_nodes = (pod for name in turn.cycle.names for pod in cluster.pods_on(name, finished))
        return [pod for pod in on_nodes if pod.deleted is None and pod.shape.namespace in covered]


class SelectingStrategy(NamespacedStrategy):
    label_selector: LabelSelector | None = None

    def check(self) -> None:
        super().check()
        check_selector(self.label_selector, "labelSelector")

    def pods(self, turn: Turn, finished: bool = False) -> list[Pod]:
        selector = optional_selector(self.label_selector)
        return [pod for pod in super().pods(turn, finished) if selector.matches(pod.labels)]
