from __future__ import annotations

from datetime import datetime
from typing import Literal

from msgspec import field

from simulator.controllers.descheduler.args import Names
from simulator.controllers.descheduler.cycle import Turn
from simulator.controllers.descheduler.status import TimedCondition, owner_kinds, status_of
from simulator.controllers.descheduler.strategy import SelectingStrategy
from simulator.errors import InputError
from simulator.kube.meta import Condition, Count
from simulator.kube.pod import Pod

_State = Literal[
    "Pending", "Running", "Succeeded", "Failed", "Unknown",
    "Evicted", "NodeAffinity", "NodeLost", "Shutdown", "UnexpectedAdmissionError", "DeadlineExceeded",
    "ContainerCreating", "PodInitializing", "CrashLoopBackOff", "ErrImagePull", "ImagePullBackOff", "InvalidImageName",
    "CreateContainerConfigError", "CreateContainerError",
    "Completed", "ContainerCannotRun", "Error", "OOMKilled", "StartError",
]  # fmt: skip


class _WantedCondition(Condition):
    min_time_since_last_transition_seconds: Count | None = None

    def is_met_by(self, found: TimedCondition, now: datetime) -> bool:
        pairs = ((self.type, found.type), (self.status, found.status), (self.reason, found.reason))
        least, since = self.min_time_since_last_transition_seconds, found.last_transition_time
        settled = least is None or (since is not None and (now - since).total_seconds() >= least)
        return settled and all(wanted in ("", actual) for wanted, actual in pairs)


class PodLifeTime(SelectingStrategy):
    """Evicts pods that meet every test given, oldest first."""

    max_pod_life_time_seconds: Count | None = None
    states: tuple[_State, ...] = ()
    conditions: tuple[_WantedCondition, ...] = ()
    exit_codes: tuple[int, ...] = ()
    owner_kinds: Names = field(default_factory=Names)
    including_init_containers: bool = False
    including_ephemeral_containers: bool = False

    def check(self) -> None:
        super().check()
        self.owner_kinds.check("ownerKinds")
        if self.max_pod_life_time_seconds is None and not (self.states or self.conditions or self.exit_codes):
            fix = "Give it, or states, conditions or exitCodes."
            raise InputError("is missing", field="maxPodLifeTimeSeconds", fix=fix)
        if _WantedCondition() in self.conditions:
            at = f"conditions[{self.conditions.index(_WantedCondition())}]"
            raise InputError("is empty", field=at, fix="Give a type, status or reason.")

    def run(self, turn: Turn) -> None:
        now, most = turn.cycle.sim.cluster.now, self.max_pod_life_time_seconds
        due = [pod for pod in self.pods(turn, finished=True) if most is None or (turn.age(pod) or 0) > most]
        why = "it is in a listed state" if most is None else f"it is older than {most:,} s"
        for pod in sorted(due, key=lambda pod: pod.created or now):
            if self.owner_kinds.admits(owner_kinds(pod)) and self._status_matches(pod, now):
                turn.evict(pod, why)

    def _status_matches(self, pod: Pod, now: datetime) -> bool:
        if not (self.states or self.conditions or self.exit_codes):
            return True
        status, init = status_of(pod), self.including_init_containers
        if self.states and {pod.phase, *status.reasons(init, self.including_ephemeral_containers)}.isdisjoint(
            self.states
        ):
            return False
        if self.exit_codes and status.exit_codes(init).isdisjoint(self.exit_codes):
            return False
        met = (wanted.is_met_by(found, now) for wanted in self.conditions for found in status.conditions)
        return not self.conditions or any(met)
