from __future__ import annotations

from simulator.controllers.descheduler.cycle import Turn
from simulator.controllers.descheduler.status import owner_kinds, status_of
from simulator.controllers.descheduler.strategy import SelectingStrategy
from simulator.kube.meta import Count
from simulator.kube.pod import Pod


class RemoveFailedPods(SelectingStrategy):
    """Clears away failed pods. They take up no room, and nothing replaces them."""

    min_pod_lifetime_seconds: Count = 3600
    reasons: tuple[str, ...] = ()
    exit_codes: tuple[int, ...] = ()
    exclude_owner_kinds: tuple[str, ...] = ()
    including_init_containers: bool = False

    def run(self, turn: Turn) -> None:
        for pod in self.pods(turn, finished=True):
            if pod.phase == "Failed" and self._matches(pod) and self._is_old_enough(turn, pod):
                turn.evict(pod, "it has failed")

    def _is_old_enough(self, turn: Turn, pod: Pod) -> bool:
        return not self.min_pod_lifetime_seconds or (turn.age(pod) or 0) >= self.min_pod_lifetime_seconds

    def _matches(self, pod: Pod) -> bool:
        status, init = status_of(pod), self.including_init_containers
        return (
            owner_kinds(pod).isdisjoint(self.exclude_owner_kinds)
            and not (self.reasons and status.reasons(init).isdisjoint(self.reasons))
            and not (self.exit_codes and status.exit_codes(init).isdisjoint(self.exit_codes))
        )
