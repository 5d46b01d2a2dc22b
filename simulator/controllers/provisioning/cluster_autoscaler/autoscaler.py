"""Cluster Autoscaler: estimate each group, let the expanders choose, add the nodes; until no group helps."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from zlib import crc32

from simulator.cluster.log import Change
from simulator.controllers.nodes.lifecycle import launch
from simulator.controllers.provisioning.autoscaler import Autoscaler
from simulator.controllers.provisioning.binpacker import BinPacker
from simulator.controllers.provisioning.cluster_autoscaler.estimator import Estimator, Likenesses, samples_of
from simulator.controllers.provisioning.cluster_autoscaler.scale_down import ScaleDown
from simulator.controllers.provisioning.cluster_autoscaler.similar_groups import differing_labels, is_one_size
from simulator.controllers.provisioning.delays import wait_for_new_nodes
from simulator.controllers.provisioning.obstacles import (
    DoesNotFit,
    GangDoesNotFit,
    NoOffering,
    NoTemplate,
    PassedOver,
    TurnedAway,
    ZonesFailed,
)
from simulator.controllers.provisioning.plugins import (
    Estimate,
    Expander,
    ScaleDownOptions,
    ScaleUpOptions,
    expander_named,
    pods_to_help,
    unit_cost,
)
from simulator.controllers.provisioning.scale_down_plan import ScaleDownPlan
from simulator.controllers.provisioning.ties import Ties
from simulator.engine.notes import Cause
from simulator.engine.simulation import Simulation
from simulator.kube.node import Node
from simulator.kube.pod import Pod
from simulator.nodegroups.fleet import Group
from simulator.nodegroups.limits import NodeLimits
from simulator.nodegroups.offerings import NodeType, Offering
from simulator.reasons import Reason
from simulator.scheduler.framework.explain import failed_rules
from simulator.scheduler.framework.plugin import blaming
from simulator.words import listed

_JOIN_TOGETHER = 10
"""A cloud delivers nodes a few at a time, and the scheduler fills the first before the rest are there."""


class ClusterAutoscaler(Autoscaler):
    def __init__(self, sim: Simulation, groups: Sequence[Group], limits: NodeLimits, options: ScaleUpOptions) -> None:
        super().__init__(sim, groups, limits, options)
        self._packer, self._ties = BinPacker(sim, limits), Ties(options.seed)
        self._estimator = Estimator(self._packer, limits)
        self._unbalanced: dict[str, None] = {}
        self._node_types: dict[str, NodeType | None] = {}

    @cached_property
    def _expanders(self) -> list[Expander]:
        return [expander_named(name)(self.sim, self.options) for name in self.options.expanders]

    def scale_up(self) -> dict[str, Offering]:
        added = self._reach_minimums() if self.options.enforce_minimum else {}
        while (pods := pods_to_help(self.sim, self.options)[0]) and (new := self._add(self._order(pods))):
            added |= new
        for said in list(self._unbalanced)[:3]:
            self.sim.notes.assume(said)
        return added

    def scale_down(self, nodes: Sequence[Node], options: ScaleDownOptions) -> ScaleDownPlan:
        return ScaleDown(self.sim, options).run(nodes)

    def offerings(self, group: Group, pods: Sequence[Pod]) -> list[Offering]:
        is_expendable = bool(pods) and all(pod.priority < self.options.expendable_below for pod in pods)
        return list(found.offerings.values()) if not is_expendable and (found := self._node_type(group)) else []

    def obstacles(self, group: Group, pods: Sequence[Pod]) -> list[Reason]:
        if not (offerings := self.offerings(group, [])):
            reason = (
                (ZonesFailed(group.dead_zones) if group.dead_zones else NoOffering())
                if group.has_template
                else NoTemplate()
            )
            return [reason] * len(pods)
        if full := self.limits.beyond_simulation():
            return [full] * len(pods)
        passed_over = pods_to_help(self.sim, replace(self.options, pods=set(pods).__contains__))[1]
        misses = {each: self._failed_rules(each, pods) for each in offerings}
        return [
            PassedOver(passed_over[pod.key])
            if pod.key in passed_over
            else self._obstacle(group, pod, {each: rules[at] for each, rules in misses.items()})
            for at, pod in enumerate(pods)
        ]

    def _obstacle(self, group: Group, pod: Pod, misses: dict[Offering, tuple[str, ...]]) -> Reason:
        nearest, refusal = min(misses, key=lambda each: len(misses[each])), self.sim.queue.turned_away.get(pod.key, "")
        if rules := misses[nearest]:
            varies = any(other != rules for each, other in misses.items() if each.node.zone)
            dead = [str(ZonesFailed(group.dead_zones))] if group.dead_zones else []
            return DoesNotFit((*rules, *dead), nearest.node.zone if varies else "")
        if limit := self.limits.refusal(nearest):
            return limit
        if self.sim.scheduler.gang_of(pod, self.sim.cluster) is not None:
            return GangDoesNotFit(group.name, max(0, group.max - self.limits.size(group.name)), refusal)
        return TurnedAway(refusal)

    def _failed_rules(self, offering: Offering, pods: Sequence[Pod]) -> list[tuple[str, ...]]:
        sim = self.sim
        with self._packer.one_of_each([offering]) as (row,):
            failed = [failed_rules(sim.scheduler.filter(pod, sim.cluster), row) for pod in pods]
        return [tuple(dict.fromkeys(rule.detail for rule in rules)) for rules in failed]

    def _node_type(self, group: Group) -> NodeType | None:
        """The same object each time, so that what was learnt of its offerings can be kept."""
        fleet = self.sim.fleet
        if group.name not in self._node_types:
            self._node_types[group.name] = fleet.node_type(group) if group.has_template and group.zones else None
        if not fleet.is_described(group.name) and group.name in fleet.of_mixed_sizes:
            self.sim.notes.assume(f"Group {group.name} mixes sizes; a new node is like the commonest one in its zone.")
        return self._node_types[group.name]

    def _order(self, pods: list[Pod]) -> list[Offering]:
        """All that it asks for before the first node joins. It looks again at once, counting on the nodes to come."""
        sim, upcoming = self.sim, BinPacker(self.sim, self.limits)
        # It takes pods of one priority in no order, so it packs them less tightly than it had estimated.
        pods = sorted(pods, key=lambda pod: (-pod.priority, self._ties.lot(), crc32(pod.key.encode())))
        left = {pod: sim.scheduler.likeness(pod) for pod in pods}
        self._estimator.forget()
        with sim.placer.together():
            while left and (chosen := self._best(left)):
                for offering in chosen.nodes:
                    upcoming.add_node(offering)
                before, left = len(left), _not_fitting(upcoming, left)
                if len(left) == before:
                    break
                self._estimator.allow_for_arrivals(left)
            return list(upcoming.nodes.values())

    def _best(self, pods: Likenesses) -> Estimate | None:
        """A group in back-off comes last: the autoscaler tries it again, and the cloud may or may not deliver."""
        in_backoff = any(self.sim.fleet.backoff(group.name, zone) for group in self.groups for zone in group.zones)
        estimates = self._estimates(pods) or (self._estimates(pods, despite_backoff=True) if in_backoff else [])
        return self._choose(estimates) if estimates else None

    def _estimates(self, pods: Likenesses, despite_backoff: bool = False) -> list[Estimate]:
        samples, types = samples_of(pods), list[NodeType]()
        for each in filter(None, map(self._node_type, self.groups)):
            zones = (zone for zone in each.offerings if despite_backoff or not self.sim.fleet.backoff(each.group, zone))
            if usable := {zone: each.offerings[zone] for zone in zones}:
                types.append(replace(each, offerings=usable))
        return [found for each in types if (found := self._estimate(each, types, pods, samples))]

    def _estimate(
        self, node_type: NodeType, types: list[NodeType], pods: Likenesses, samples: dict[Hashable, Pod]
    ) -> Estimate | None:
        takers, similar = self._takers(node_type, samples), list[Offering]()
        if not any(takers.values()):
            return None
        for other in types if self.options.balance_similar_groups else ():
            if other is not node_type and self._is_similar(node_type.sample, other.sample):
                # It shares only with groups that could take, right now, every pod that this one could.
                wanted = set[Hashable]().union(*self._takers(node_type, samples, at_once=True).values())
                similar += [
                    each for each, takes in self._takers(other, samples, at_once=True).items() if takes >= wanted
                ]
        return self._estimator.estimate(takers, pods, similar)

    def _is_similar(self, one: Offering, other: Offering) -> bool:
        if not is_one_size(one, other):
            return False
        labels = differing_labels(self.sim.cluster, one, other)
        if labels:
            groups, keys = listed(sorted((one.group, other.group))), listed(labels)
            self._unbalanced[f"Groups {groups} are not balanced, because they differ in the label {keys}."] = None
        return not labels

    def _takers(
        self, node_type: NodeType, samples: dict[Hashable, Pod], at_once: bool = False
    ) -> dict[Offering, set[Hashable]]:
        allowed = (each for each in node_type.offerings.values() if not self.limits.refusal(each))
        return {offering: self._estimator.takers(offering, samples, at_once) for offering in allowed}

    def _choose(self, estimates: list[Estimate]) -> Estimate:
        left = sorted(estimates, key=lambda each: each.group)
        for expander in self._expanders:
            with blaming(expander.name):
                left = expander.best(left) or left
        return self._ties.pick(sorted(left, key=lambda each: round(unit_cost(each), 9)))

    def _add(self, offerings: Sequence[Offering]) -> dict[str, Offering]:
        """Some nodes may stay empty, until a scale-down. If all do, they are taken back."""
        sim, added = self.sim, dict[str, Offering]()
        with sim.cluster.fork() as fork:
            wait_for_new_nodes(sim, {each.group for each in offerings})
            for start in range(0, len(offerings), _JOIN_TOGETHER):
                added |= {self._launch(offering): offering for offering in offerings[start : start + _JOIN_TOGETHER]}
                sim.queue.run()
            sim.settle()
            changed = (each.after for each in sim.cluster.log[fork.start :] if isinstance(each, Change))
            if any(isinstance(pod, Pod) and pod.node in added and self._needs_its_node(pod) for pod in changed):
                fork.commit()
        return added if fork.committed else {}

    def _launch(self, offering: Offering) -> str:
        self.limits.take(offering)
        return launch(self.sim, offering.template, Cause.SCALE_UP)[0].name

    def _needs_its_node(self, pod: Pod) -> bool:
        return not (pod.is_daemon or pod.is_mirror) and pod.priority >= self.options.expendable_below

    def _reach_minimums(self) -> dict[str, Offering]:
        added = {}
        for group in self.groups:
            while self.limits.size(group.name) < group.min and (
                allowed := self.limits.balanced(self.offerings(group, []))
            ):
                cheapest = min(allowed, key=lambda each: (each.price is None, each.price))
                added[self._launch(cheapest)] = cheapest
        self.sim.settle()
        return added


def _not_fitting(packer: BinPacker, pods: Likenesses) -> dict[Pod, Hashable]:
    """Places the others. Once a pod has failed, those like it are not tried."""
    failed, left = set[Hashable](), dict[Pod, Hashable]()
    for pod, alike in pods.items():
        if alike in failed or packer.place([pod], packer.next_fit):
            failed.add(alike)
            left[pod] = alike
    return left
