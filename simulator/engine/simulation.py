"""One cluster with everything that acts on it. `open_simulation` makes one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from simulator.engine.admission import Pods
from simulator.engine.clock import Clock
from simulator.engine.eviction import Evictor
from simulator.engine.loop import Controller, Loop
from simulator.engine.notes import Notes, Way
from simulator.engine.preemptor import Preemptor
from simulator.engine.revisions import RevisionIndex
from simulator.engine.times import Times
from simulator.engine.timings import Timings
from simulator.engine.workloads import Workloads
from simulator.kube.pod import Pod
from simulator.kube.workload_kinds import WorkloadKinds
from simulator.nodegroups.fleet import Fleet
from simulator.scheduler.framework.placer import Placer
from simulator.scheduler.framework.queue import Queue
from simulator.scheduler.framework.scheduler import Scheduler


class Simulation:
    """All its state goes back with the cluster's, so `cluster.fork()` takes back whatever it did."""

    def __init__(
        self,
        scheduler: Scheduler,
        fleet: Fleet,
        controllers: Sequence[Controller],
        replace_pod: Callable[[Simulation, Pod, Way, bool], Pod | None],
        times: Times,
        kinds: WorkloadKinds,
        accepted: Sequence[str],
    ) -> None:
        """`accepted` names the unknowns that do not count against an answer."""
        cluster = fleet.cluster
        cluster.price_of = fleet.price_of
        self.cluster, self.scheduler, self.fleet = cluster, scheduler, fleet
        self.workloads, self.accepted = Workloads(cluster, kinds), accepted
        self.clock = Clock(cluster, self.workloads, Timings(times, fleet, self.workloads))
        self.revisions = RevisionIndex(cluster, self.workloads)
        self.notes = Notes(cluster, self.workloads)
        self.pods = Pods(cluster, self.workloads, self.notes, self.clock)
        self.evictor = Evictor(cluster, self.pods, partial(replace_pod, self))
        self.placer = Placer(scheduler, cluster)
        self.queue = Queue(self.placer, Preemptor(cluster, self.evictor, self.workloads, self.notes))
        self.loop = Loop(self, cluster, self.workloads, controllers)

    def settle(self) -> None:
        """Runs the loop until nothing more happens."""
        self.loop.settle()
