"""How many nodes of one type the pending pods need: first fit, largest first, as Cluster Autoscaler estimates it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from enum import IntEnum

from simulator.controllers.provisioning.binpacker import BinPacker
from simulator.controllers.provisioning.plugins import Estimate
from simulator.kube.pod import Pod
from simulator.kube.quantity import CPU, MEMORY
from simulator.nodegroups.limits import NodeLimits
from simulator.nodegroups.offerings import Offering
from simulator.progress import pulse
from simulator.scheduler.framework.attempt import Attempt

Takers = Mapping[Offering, set[Hashable]]
"""For each offering, the likenesses of the pods that an empty node of it might take."""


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

    def forget(self) -> None:
        """What an empty node takes can change when other pods come or go."""
        self._takes.clear()

    def allow_for_arrivals(self) -> None:
        """Where pods and nodes have only been added, what could never fit still cannot."""
        for offering, known in self._takes.items():
            self._takes[offering] = {alike: fit for alike, fit in known.items() if fit is _Fit.NEVER}

    def takers(self, offering: Offering, samples: Mapping[Hashable, Pod], at_once: bool = False) -> set[Hashable]:
        """It spares an estimate the adding of nodes in vain. `at_once`: before any other pod has landed."""
        sim, known = self._sim, self._takes.setdefault(offering, {})
        if unknown := [alike for alike in samples if alike not in known]:
            with self._packer.one_of_each([offering]) as (row,):
                for alike in unknown:
                    known[alike] = _fit(sim.scheduler.filter(samples[alike], sim.cluster), row)
        return {alike for alike in samples if known[alike] >= (_Fit.NOW if at_once else _Fit.LATER)}

    def estimate(self, takers: Takers, pods: Sequence[Pod], similar: Sequence[Offering] = ()) -> Estimate | None:
        """`takers` has one group's offerings. Changes nothing.

        The nodes are shared out with the `similar` ones, although the pods are packed as if all were the group's own.
        """
        sim, packer, first = self._sim, self._packer, next(iter(takers))
        room, wanted = first.template.allocatable, set[Hashable]().union(*takers.values())

        def size(pod: Pod) -> float:
            return sum(pod.requests.get(each, 0) / max(1, room.get(each, 0)) for each in (CPU, MEMORY))

        gangs: dict[Hashable, list[Pod]] = {}
        candidates = (
            pods if sim.scheduler.has_permit else [pod for pod in pods if sim.scheduler.likeness(pod) in wanted]
        )
        for pod in sorted(candidates, key=lambda pod: (-pod.priority, -size(pod))):
            gang = sim.scheduler.gang_of(pod, sim.cluster)
            gangs.setdefault(pod.key if gang is None else gang, []).append(pod)
        with sim.cluster.fork():
            hopeless = set[Hashable]()
            for members in gangs.values():
                if any(sim.scheduler.likeness(pod) in wanted for pod in members):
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


def _fit(attempt: Attempt, row: int) -> _Fit:
    if not (failing := [verdict for verdict in attempt.verdicts if verdict.failures(row)]):
        return _Fit.NOW
    if any(each.source and not each.source.gains_from_arrivals(attempt.pod.shape) for each in failing):
        return _Fit.NEVER
    return _Fit.LATER if all(each.source for each in failing) else _Fit.NOT_NOW
