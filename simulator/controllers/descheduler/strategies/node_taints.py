from __future__ import annotations

from simulator.controllers.descheduler.cycle import Turn
from simulator.controllers.descheduler.strategy import SelectingStrategy
from simulator.errors import InputError
from simulator.kube.taints import Taint, untolerated


class RemovePodsViolatingNodeTaints(SelectingStrategy):
    """Evicts pods that do not tolerate a NoSchedule taint which their node has gained."""

    include_prefer_no_schedule: bool = False
    included_taints: tuple[str, ...] = ()
    excluded_taints: tuple[str, ...] = ()

    def check(self) -> None:
        super().check()
        if self.included_taints and self.excluded_taints:
            raise InputError("cannot go with excludedTaints", field="includedTaints", fix="Keep one of them.")

    def run(self, turn: Turn) -> None:
        nodes = turn.cycle.sim.cluster.nodes
        taints = {name: list(filter(self._counts, nodes[name].spec.taints)) for name in turn.cycle.names}
        for pod in self.pods(turn):
            if taints[pod.node] and (unmet := untolerated(taints[pod.node], pod.spec.tolerations)):
                turn.evict(pod, f"it does not tolerate {unmet[0]}")

    def _counts(self, taint: Taint) -> bool:
        spellings = {taint.key, f"{taint.key}={taint.value}"}
        if self.included_taints and spellings.isdisjoint(self.included_taints):
            return False
        repels = taint.effect == "NoSchedule" or (
            taint.effect == "PreferNoSchedule" and self.include_prefer_no_schedule
        )
        return repels and spellings.isdisjoint(self.excluded_taints)
