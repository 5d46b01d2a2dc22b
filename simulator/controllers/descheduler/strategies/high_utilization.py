from __future__ import annotations

from typing import Literal

from simulator.controllers.descheduler.cycle import Turn
from simulator.controllers.descheduler.utilization import Transfer, Usage, UtilizationStrategy
from simulator.kube.pod import Pod


class HighNodeUtilization(UtilizationStrategy):
    """Empties little-used nodes, in the hope that the scheduler packs their pods onto the others."""

    eviction_modes: tuple[Literal["OnlyThresholdingResources"], ...] = ()

    def run(self, turn: Turn) -> None:
        cluster = turn.cycle.sim.cluster
        usage = Usage.requested(cluster, self.thresholds)
        under = turn.cycle.nodes & usage.within(self.thresholds)
        others = turn.cycle.nodes & ~under & ~cluster.nodes.cordoned
        if not self.has_work(turn, under, others, "no busier node is open to pods"):
            return
        transfer = Transfer(turn, usage, others, {}, self.evictable_namespaces)
        for name in sorted(cluster.nodes.names(under), key=usage.bulk):
            pods = [pod for pod in cluster.pods_on(name) if not self.eviction_modes or self._asks_for_listed(pod)]
            transfer.relieve(name, pods, "its node is under the thresholds", to_target=False)

    def _asks_for_listed(self, pod: Pod) -> bool:
        containers = pod.spec.containers + pod.spec.init_containers
        return any(resource in each.resources.requests for each in containers for resource in self.thresholds)
