"""Pods that live and die together: when one is lost, all are made anew, and they roll as one."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from simulator.controllers.workloads.rollouts import StatefulRollout, within_stateful_set_limit
from simulator.engine.custom_resources import CustomResource
from simulator.engine.loop import Controller
from simulator.engine.notes import Cause, Way
from simulator.engine.revisions import Revisions, unready_workloads
from simulator.engine.roster import ControllerOf
from simulator.engine.simulation import Simulation
from simulator.engine.workloads import ordinal
from simulator.grouping import grouped
from simulator.kube.decode import convert
from simulator.kube.meta import Count, Part
from simulator.kube.paths import holds, value_at
from simulator.kube.pod import Pod
from simulator.kube.policy import resolve_count
from simulator.kube.workload_kinds import GroupRule
from simulator.kube.workloads import WorkloadId

_RESTARTS = "group restarts"


class _FailureRule(Part):
    action: str = "RestartJobSet"
    on_job_failure_reasons: tuple[str, ...] = ()
    target_replicated_jobs: tuple[str, ...] = ()


class _FailurePolicy(Part):
    max_restarts: Count = 0
    rules: tuple[_FailureRule, ...] = ()


class PodGroup(NamedTuple):
    resource: CustomResource
    rule: GroupRule
    name: str

    def pods(self, sim: Simulation) -> list[Pod]:
        everyone = (pod for each in self.resource.workloads for pod in sim.workloads.pods(each))
        return self._own(self._by_number(sim)) or self._own(everyone)

    def _by_number(self, sim: Simulation) -> list[Pod]:
        """A group is usually named by its leader's number, which spares a look at every other group."""
        if not (self.name.isdecimal() and (followers := self.resource.followers.get(int(self.name)))):
            return []
        leader = sim.cluster.pods.get(f"{(leaders := self.resource.workloads[0]).key}-{self.name}")
        first = [leader] if leader and leader.active and sim.workloads.of(leader) == leaders else []
        return first + sim.workloads.pods(followers)

    def _own(self, pods: Iterable[Pod]) -> list[Pod]:
        return [pod for pod in pods if _name_of(self.rule, pod) == self.name]


def pod_group_of(sim: Simulation, pod: Pod) -> PodGroup | None:
    resource = sim.workloads.custom.of(sim.workloads.of(pod))
    if resource is None or (rule := resource.declared.group) is None or not holds(resource.document, rule.when):
        return None
    return None if (name := _name_of(rule, pod)) is None else PodGroup(resource, rule, name)


def _name_of(rule: GroupRule, pod: Pod) -> str | None:
    """A StatefulSet's pod without the label counts by its number."""
    number = str(ordinal(pod)) if pod.owner and pod.owner.kind == "StatefulSet" else None
    return pod.labels.get(rule.label, number) if rule.label else ""


def in_whole_groups(sim: Simulation, pods: list[Pod]) -> list[Pod]:
    """Leaves out those whose group lacks a ready pod, since they do no work without it."""
    by_group = grouped(pods, lambda pod: pod_group_of(sim, pod))
    return [
        pod
        for group, members in by_group.items()
        if group is None or group.rule.failure_policy or all(each.ready for each in group.pods(sim))
        for pod in members
    ]


@dataclass(frozen=True)
class _Restart(Controller):
    """It acts once whoever took the first pod has finished with its own list of pods."""

    group: PodGroup
    lost: Pod
    before: int
    """Pods of this serial and later are new already."""

    def reconcile(self, sim: Simulation) -> None:
        for pod in self.group.pods(sim):
            if pod.node and pod.serial < self.before:
                sim.evictor.remove(pod, Cause.GROUP_RESTART, Way.DELETED, f"it restarts with {self.lost.key}")


def is_restarting(sim: Simulation, group: PodGroup) -> bool:
    return (group.resource.id, group.name) in sim.loop.running


def restart(sim: Simulation, group: PodGroup, lost: Pod) -> None:
    if not group.resource.document:
        sim.notes.assume(f"The snapshot lacks {group.resource.id}, so its pods restart together as by default.")
    sim.loop.start((group.resource.id, group.name), _Restart(group, lost, sim.cluster.next_serial()))


def restarts_for_failure(sim: Simulation, group: PodGroup, pod: Pod, reason: str) -> bool:
    """Whether the group starts over when the Job of this pod fails, in place of failing with it."""
    written, pod_set = (
        value_at(group.resource.document, group.rule.failure_policy),
        sim.workloads.custom.pod_set(sim.workloads.of(pod)),
    )
    policy = convert(written or {}, _FailurePolicy, str(group.resource.id))
    job, key = pod_set and value_at(pod_set.scope, "item.name"), (_RESTARTS, group.resource.id)
    rules = (
        each
        for each in policy.rules
        if reason in (each.on_job_failure_reasons or (reason,)) and job in (each.target_replicated_jobs or (job,))
    )
    action, restarts = next(rules, _FailureRule()).action, sim.cluster.settings.get(key, 0)
    is_counted = not action.endswith("IgnoreMaxRestarts")
    if not action.startswith("Restart") or (is_counted and restarts >= policy.max_restarts):
        return False
    sim.notes.assume(f"{group.resource.id} has used none of its restarts so far.")
    sim.cluster.set(key, restarts + is_counted)
    restart(sim, group, pod)
    return True


@dataclass(frozen=True)
class LeaderRollout(StatefulRollout):
    """A group at a time. With a surge, `replicas` is raised above `wanted` while it lasts."""

    wanted: int = 0

    @property
    def surge(self) -> int:
        return min(self.wanted, resolve_count(self.strategy.rolling_update.max_surge or 0, self.wanted, round_up=True))

    def watches(self, sim: Simulation) -> Collection[Hashable]:
        followers = self._unfinished_followers(sim, self.pods(sim)).values()
        return self.workload, *followers, *map(ControllerOf, followers)

    def may_replace(self, sim: Simulation, pods: Revisions) -> int:
        return self._at_once(sim) - len(pods.unavailable.keys() | self._unfinished_followers(sim, pods).keys())

    def _at_once(self, sim: Simulation) -> int:
        written = self.strategy.rolling_update.max_unavailable
        unavailable = resolve_count(1 if written is None else written, self.wanted, round_up=False)
        unavailable = within_stateful_set_limit(sim, unavailable)  # the leaders are a StatefulSet
        return (unavailable or not self.surge) + max(0, self.replicas - self.wanted)

    def _unfinished_followers(self, sim: Simulation, pods: Revisions) -> dict[str, WorkloadId]:
        """Of new leaders, by the leader's key. Only those of the latest can still be rolling with every pod ready."""
        if (resource := sim.workloads.custom.of(self.workload)) is None:
            return {}
        unready = resource.pod_sets.keys() & unready_workloads(sim.cluster, sim.workloads).keys()
        latest = (
            resource.followers.get(ordinal(pod)) for pod in islice(reversed(pods.new.values()), self._at_once(sim))
        )
        rolling = {each for each in latest if each and each in sim.loop.running}
        by_leader = {f"{self.workload.key}-{resource.pod_sets[each].index}": each for each in unready | rolling}
        return {key: each for key, each in by_leader.items() if key in pods.new and each != self.workload}


@dataclass(frozen=True)
class FollowerRollout(StatefulRollout):
    """All at once, when its leader has been replaced."""

    leader: str = ""

    def watches(self, sim: Simulation) -> Collection[Hashable]:
        leader = sim.cluster.pods.get(self.leader)
        return self.workload, self.leader, ControllerOf(leader and sim.workloads.of(leader))

    def may_replace(self, sim: Simulation, pods: Revisions) -> int:
        return 0 if self._awaits_leader(sim) else len(pods.old)

    def _awaits_leader(self, sim: Simulation) -> bool:
        leader = sim.cluster.pods.get(self.leader)
        leaders = sim.loop.running.get(sim.workloads.of(leader)) if leader else None
        return isinstance(leaders, LeaderRollout) and self.leader in leaders.pods(sim).old
