"""The loop that runs controllers until none has anything left to do, and the clock that it moves."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import partial
from typing import Any, ClassVar, TypeVar, cast

import msgspec

from simulator.cluster import Cluster
from simulator.engine.clock import Wait
from simulator.engine.roster import Roster, Seat
from simulator.engine.workloads import Workloads


class Phase(IntEnum):
    """A controller acts only while those of all earlier phases have nothing to do."""

    REACT = 0
    """Admission, the scheduler, the kubelet and the controllers of workloads, which take turns."""
    AUTOSCALE = 1
    OPERATE = 2
    """A tool, such as kubectl drain or the descheduler, which looks again once the cluster has done what it can."""


class Controller:
    """Immutable, so that a fork takes its progress back. It may get a turn at any time, and acts only when due."""

    phase: ClassVar[Phase] = Phase.REACT

    def reconcile(self, sim: Any) -> Next | None:
        """Reads the `Simulation` and acts on it. None ends the controller, unless it is a standing one."""
        raise NotImplementedError

    def watches(self, sim: Any) -> Collection[Hashable]:
        """After a turn in which it did nothing, it sleeps until one of these changes. With none, it never sleeps.

        Each is a `WorkloadId`, for that workload's pods, or a pod's key, a `ControllerOf`, or `Node` for any node.
        """
        return ()


class Next(msgspec.Struct, frozen=True):
    controller: Controller
    """The one that was called, or a copy that has got further."""
    wake_at: float | None = None
    """A time at which it has something to do, even if nothing else happens."""


C = TypeVar("C", bound=Controller)
_ENDED = "ended controller"


class Loop:
    def __init__(self, sim: object, cluster: Cluster, workloads: Workloads, standing: Sequence[Controller]) -> None:
        """The `standing` controllers always run, in this order, before any that is started."""
        self._sim, self._cluster, self._standing = sim, cluster, dict[Hashable, Controller](enumerate(standing))
        self._running: dict[Hashable, Controller] = {}
        self.running: Mapping[Hashable, Controller] = self._running
        """In no particular order."""
        self._roster, self._phases = Roster(cluster, workloads.of), list(Phase)
        for key, controller in enumerate(standing):
            self._roster.seat(key, Seat(key - len(standing), controller.phase))
        self.is_busy = False
        """For a controller at its turn: whether one of an earlier phase waits for a time."""

    def all(self, kind: type[C]) -> list[C]:
        """Those that are running, in the order in which they were started."""
        keys = sorted(self.running, key=self._roster.seats.__getitem__)
        return [each for key in keys if isinstance(each := self.running[key], kind)]

    def start(self, key: Hashable, controller: Controller) -> None:
        """It takes the place of any that runs under this key."""
        seat = self._roster.seats.get(key)
        self._change(key, controller, Seat(seat.place if seat else len(self._cluster.log), controller.phase))

    def stop(self, key: Hashable) -> None:
        if key in self.running:
            self._change(key, None, self._roster.seats[key] if key in self._standing else None)

    def run(self, controller: C, until: Callable[[C], bool] = lambda _: False) -> C:
        """Lets the controller act first, and keeps it on until all is settled or it is done. Returns it as it ended."""
        self.start(key := object(), controller)
        self.is_busy = bool(self._cluster.starting)
        self._give_turns(controller.phase, [key], [])
        self.settle(until=lambda: until(cast(C, self.running.get(key, controller))))
        ended = self.running.get(key) or self._cluster.settings[_ENDED, key]
        self.stop(key)
        return cast(C, ended)

    def settle(self, not_before: float = 0, until: Callable[[], bool] = lambda: False) -> None:
        """Called by a controller, it runs only the phases before that controller's own.

        With `until`, it returns as soon as that holds and nothing more happens at this moment.
        """
        cluster = self._cluster
        while True:
            wake_ups: list[float] = []
            start = len(cluster.log)
            for phase in self._phases:
                self.is_busy = bool(wake_ups)
                self._give_turns(phase, self._roster.turns(phase, before=start), wake_ups)
                if len(cluster.log) > start:
                    break
            else:
                if until() or not (later := [time for time in (*wake_ups, not_before) if time > cluster.elapsed]):
                    return
                cluster.move_clock(min(later))

    def react(self) -> None:
        """All that happens at this moment."""
        self.settle(until=lambda: True)

    def wait(self, wait: Wait | None) -> None:
        """Others go on meanwhile, and what they have begun may not be over when it is."""
        if wait and wait.end > self._cluster.elapsed:
            self.settle(wait.end, lambda: self._cluster.elapsed >= wait.end)
            self._cluster.note(wait)

    def _change(self, key: Hashable, controller: Controller | None, seat: Seat | None) -> None:
        self._cluster.on_revert(partial(self._set, key, self.running.get(key), self._roster.seats.get(key)))
        self._set(key, controller, seat)

    def _set(self, key: Hashable, controller: Controller | None, seat: Seat | None) -> None:
        if controller is None:
            del self._running[key]
        else:
            self._running[key] = controller
        self._roster.seat(key, seat)

    def _give_turns(self, phase: Phase, keys: Iterable[Hashable], wake_ups: list[float]) -> None:
        log, outer, self._phases = self._cluster.log, self._phases, self._phases[:phase]
        try:
            for key in keys:
                controller, length = self._running.get(key) or self._standing[key], len(log)
                if (following := controller.reconcile(self._sim)) is None:
                    self._end(key, controller)
                    continue
                if following.controller is not controller:
                    self.start(key, following.controller)
                if following.wake_at is not None:
                    wake_ups.append(following.wake_at)
                elif key in self._running and len(log) == length and (subjects := controller.watches(self._sim)):
                    self._roster.sleep(key, subjects)
        finally:
            self._phases = outer

    def _end(self, key: Hashable, controller: Controller) -> None:
        if key not in self._standing:
            self._cluster.set((_ENDED, key), controller)
            self.stop(key)
