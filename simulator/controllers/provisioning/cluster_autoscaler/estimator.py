"""How many nodes of one type the pending pods need: first fit, largest first, as Cluster Autoscaler estimates it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from simulator.controllers.provisioning.binpacker import BinPacker
from simulator.controllers.provisioning.plugins import Estimate
from simulator.engine.simulation import Simulation
from simulator.kube.pod import Pod
from simulator.kube.quantity import CPU, MEMORY
from simulator.nodegroups.limits import NodeLimits
from simulator.nodegroups.offerings import Offering
from simulator.progress import pulse
from simulator.scheduler.framework.arithmetic import requirements_of
from simulator.scheduler.framework.attempt import Attempt
from simulator.scheduler.framework.plugin import Coupling, JudgesRoom, NodeProperty, ask

Takers = Mapping[Offering, set[Hashable]]
"""For each offering, the likenesses of the pods that an empty node of it might take."""
Likenesses = Mapping[Pod, Hashable]
"""The pending pods in order, each with what the scheduler tells it apart by."""


class _Question(NamedTuple):
    """All that an estimate rests on, for pods that are judged by the node alone and far from any shared limit."""

    wanted: frozenset[Hashable]
    pods: tuple[Pod, ...]
    offerings: tuple[Offering, ...]
    sizes: tuple[int, ...]
    """Of the offerings' groups."""


class _Fit(IntEnum):
    NEVER = 0
    NOT_NOW = 1
    """It is stopped by something that does not say what would help, such as an extender."""
    LATER = 2
    """It is stopped only by rules that other pods landing could satisfy."""
    NOW = 3


class Estimator:
    def __init__(self, packer: BinPacker, limits: NodeLimits) -> None:
        self._sim, self._packer, self._limits = packer.sim, packer, limits
        self._takes: dict[Offering, dict[Hashable, _Fit]] = {}
        self._never: dict[Offering, set[Hashable]] = {}
        self._rules: dict[Hashable, Hashable | None] = {}
        """By likeness, as they were after the last arrivals."""
        self._estimates: dict[_Question, Estimate] = {}

    def forget(self) -> None:
        """What an empty node takes can change when other pods come or go."""
        self._takes, self._never, self._rules, self._estimates = {}, {}, {}, {}

    def allow_for_arrivals(self, pods: Likenesses) -> None:
        """Where pods and nodes have only been added, it keeps what those cannot have changed."""
        before, samples = self._rules, samples_of(pods)
        self._rules = {alike: _rules_of_own_node(self._sim, pod) for alike, pod in samples.items()}
        same = {alike for alike, rules in self._rules.items() if rules is not None and rules == before.get(alike)}
        for offering, known in self._takes.items():
            self._takes[offering] = {alike: fit for alike, fit in known.items() if alike in same}
        self._estimates = {asked: found for asked, found in self._estimates.items() if asked.wanted <= same}

    def takers(self, offering: Offering, samples: Mapping[Hashable, Pod], at_once: bool = False) -> set[Hashable]:
        """It spares an estimate the adding of nodes in vain. `at_once`: before any other pod has landed."""
        sim, known, never = self._sim, self._takes.setdefault(offering, {}), self._never.setdefault(offering, set())
        if unknown := samples.keys() - never - known.keys():
            with self._packer.one_of_each([offering]) as (row,):
                for alike in filter(unknown.__contains__, samples):
                    if (fit := _fit(sim.scheduler.filter(samples[alike], sim.cluster), row)) is _Fit.NEVER:
                        never.add(alike)
                    else:
                        known[alike] = fit
        least = _Fit.NOW if at_once else _Fit.LATER
        return {alike for alike, fit in known.items() if fit >= least and alike in samples}

    def estimate(self, takers: Takers, pods: Likenesses, similar: Sequence[Offering] = ()) -> Estimate | None:
        """`takers` has one group's offerings. Changes nothing.

        The nodes are shared out with the `similar` ones, although the pods are packed as if all were the group's own.
        """
        wanted, offerings = frozenset[Hashable]().union(*takers.values()), (*takers, *similar)
        candidates = tuple(pod for pod, alike in pods.items() if alike in wanted or self._sim.scheduler.has_permit)
        asked = _Question(wanted, candidates, offerings, tuple(self._limits.size(each.group) for each in offerings))
        # Room for one more node of each kind shows that no shared limit has cut the packing short, or would now.
        if (kept := self._estimates.get(asked)) and self._limits.shared_ones_allow([*kept.nodes, *offerings]):
            return kept
        if found := self._pack(asked, takers, similar):
            self._estimates[asked] = found
        return found

    def _pack(self, asked: _Question, takers: Takers, similar: Sequence[Offering]) -> Estimate | None:
        sim, packer, first = self._sim, self._packer, next(iter(takers))
        room = first.template.allocatable

        def size(pod: Pod) -> float:
            return sum(pod.requests.get(each, 0) / max(1, room.get(each, 0)) for each in (CPU, MEMORY))

        gangs: dict[Hashable, list[Pod]] = {}
        for pod in sorted(asked.pods, key=lambda pod: (-pod.priority, -size(pod))):
            gang = sim.scheduler.gang_of(pod, sim.cluster)
            gangs.setdefault(pod.key if gang is None else gang, []).append(pod)
        with sim.cluster.fork():
            hopeless = set[Hashable]()
            for members in gangs.values():
                if any(sim.scheduler.likeness(pod) in asked.wanted for pod in members):
                    hopeless = self._place_together(members, takers, similar, hopeless)
            hosted = [each.bound for each in packer.bindings if each.bound.node in packer.nodes]
            used = {pod.node for pod in hosted}
            nodes = [offering for name, offering in packer.nodes.items() if name in used]
            return Estimate(first.group, nodes, hosted, len(packer.bindings)) if nodes else None

    def _place_together(
        self, members: list[Pod], takers: Takers, similar: Sequence[Offering], hopeless: set[Hashable]
    ) -> set[Hashable]:
        """A gang that is refused goes back, with the nodes added for it. Returns the likenesses now known to fail."""
        pulse()
        packer, failed = self._packer, set[Hashable]()
        with self._sim.placer.together() as batch:
            for pod in members:
                alike = self._sim.scheduler.likeness(pod)
                if alike in hopeless or alike in failed or not packer.place([pod], packer.first_fit):
                    continue
                own = [each for each, takes in takers.items() if alike in takes]
                offerings = self._limits.balanced([*own, *similar] if own else [])
                if not packer.place_on_new_node(pod, offerings, dict.fromkeys(similar, own[0]) if own else {}):
                    failed.add(alike)
            return hopeless if batch.commit() or not failed else hopeless | failed


def samples_of(pods: Likenesses) -> dict[Hashable, Pod]:
    return {alike: pod for pod, alike in pods.items()}


def _fit(attempt: Attempt, row: int) -> _Fit:
    if not (failing := [verdict.source for verdict in attempt.verdicts if verdict.failures(row)]):
        return _Fit.NOW
    unhelped = [each for each in failing if each and not each.gains_from_arrivals(attempt.pod.shape)]
    if any(isinstance(each, NodeProperty | JudgesRoom) for each in unhelped):
        return _Fit.NEVER
    return _Fit.LATER if all(failing) and not unhelped else _Fit.NOT_NOW


def _rules_of_own_node(sim: Simulation, pod: Pod) -> Hashable | None:
    """What a pod is judged by, beside a node and the pods on it. None if more counts, or if a node fits it already."""
    scheduler, cluster, plugins = sim.scheduler, sim.cluster, sim.scheduler.plugins_for(pod)
    if not plugins or cluster.nominated or requirements_of(scheduler, pod, cluster).coupling > Coupling.ONE_PER_HOST:
        return None
    judges = plugins.pre_enqueue + plugins.pre_filter + plugins.filter
    standings = [ask(each, "standing", pod, cluster) for each in judges if not isinstance(each, NodeProperty)]
    if any(each is None or each.columns or np.any(each.unsure) for each in standings):
        return None
    return None if len(scheduler.filter(pod, cluster).rows) else tuple(each.rules for each in standings)
