"""The kubelet, which starts the pods that are bound to its node."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from operator import attrgetter

from msgspec.structs import replace

from simulator.engine.claims import disks_in_use
from simulator.engine.clock import Wait
from simulator.engine.loop import Controller, Next
from simulator.engine.notes import Starting
from simulator.engine.revisions import REVISION
from simulator.engine.simulation import Simulation
from simulator.grouping import Lazy
from simulator.kube.pod import Pod
from simulator.kube.workloads import WorkloadId

BECOMES_READY = "A replacement pod that gets a node becomes ready."


class Kubelet(Controller):
    def reconcile(self, sim: Simulation) -> Next:
        if not (sim.clock.is_on and sim.cluster.starting):
            wait_until_ready(sim)
            return Next(self)
        due, later = sim.clock.take_due()
        if due:
            _end_waits(sim, due)
        return Next(self, later)


def wait_until_ready(sim: Simulation) -> None:
    """For all starting pods, while nothing else acts. Availability counts the time without them."""
    while sim.cluster.starting:
        due, later = sim.clock.take_due() if sim.clock.is_on else (dict.fromkeys(sim.cluster.starting.values(), ()), 0)
        if due:
            _end_waits(sim, due)
        else:
            sim.cluster.move_clock(later or 0)


def _end_waits(sim: Simulation, due: Mapping[Pod, tuple[Wait, ...]]) -> None:
    sim.cluster.note(Starting())
    for wait in min(due.values(), key=lambda waits: waits[0].start if waits else 0):
        sim.cluster.note(wait)
    make_ready(sim, due, is_timed=sim.clock.is_on)


def make_ready(sim: Simulation, pods: Collection[Pod], is_timed: bool = False) -> None:
    stays: Lazy[WorkloadId, bool] = Lazy(lambda workload: sim.clock.timings.min_ready_of(workload).likely > 0)
    for pod in sorted(pods, key=attrgetter("serial", "key")):
        for unknown in disks_in_use(sim.cluster, pod) if pod.shape.has_claims and not pod.ready else ():
            sim.notes.not_modelled(unknown, [pod])
        has_to_stay_ready = is_timed and not pod.ready and _is_awaited(pod) and stays[sim.workloads.of(pod)]
        since = sim.cluster.elapsed if has_to_stay_ready else None
        sim.cluster.put_pod(replace(pod, phase="Running", ready=True, starting_since=since))


def _is_awaited(pod: Pod) -> bool:
    """Only rollouts and StatefulSets wait for minReadySeconds. A budget does not."""
    return REVISION in pod.annotations or (pod.owner is not None and pod.owner.kind == "StatefulSet")
