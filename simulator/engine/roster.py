"""Whose turn it is. A controller that sleeps costs nothing, so a turn of the loop does not grow with their number."""

from __future__ import annotations

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import NamedTuple

from simulator.cluster import Cluster
from simulator.kube.node import Node
from simulator.kube.pod import Pod


class ControllerOf(NamedTuple):
    """Something to watch: whichever controller runs under this key."""

    key: Hashable


class Seat(NamedTuple):
    place: int
    """Lower ones take their turns first."""
    phase: int


class Roster:
    """It keeps no controller, only the keys. Sleeping only saves time, so whatever a revert changes wakes them too."""

    def __init__(self, cluster: Cluster, workload_of: Callable[[Pod], Hashable]) -> None:
        self._cluster, self._workload_of = cluster, workload_of
        self.seats: dict[Hashable, Seat] = {}
        self._key_at: dict[int, Hashable] = {}
        self._awake = defaultdict[int, list[int]](list)
        """The places of each phase, in order."""
        self._asleep: set[Hashable] = set()
        self._watching: dict[Hashable, set[Hashable]] = {}
        cluster.watch("Node", lambda old, new: self._tell(Node))

    def seat(self, key: Hashable, seat: Seat | None) -> None:
        """For a controller that has started, changed or, with no seat, ended."""
        self._wake(key)
        if seat != self.seats.get(key):
            if old := self.seats.pop(key, None):
                self._leave_turns(old)
                del self._key_at[old.place]
            if seat:
                self.seats[key], self._key_at[seat.place] = seat, key
                insort(self._awake[seat.phase], seat.place)
        self._tell(ControllerOf(key))

    def turns(self, phase: int, before: int) -> Iterator[Hashable]:
        """Those with an earlier place. One that wakes meanwhile is among them, unless its turn has gone by."""
        awake, at = self._awake[phase], 0
        while at < len(awake) and (place := awake[at]) < before:
            yield self._key_at[place]
            at = bisect(awake, place)

    def sleep(self, key: Hashable, subjects: Collection[Hashable]) -> None:
        """Until one of these changes."""
        self._cluster.keep_up(self)
        self._asleep.add(key)
        self._leave_turns(self.seats[key])
        for subject in subjects:
            self._watching.setdefault(subject, set()).add(key)

    def count(self, pod: Pod, row: int, by: int) -> None:
        if self._asleep:
            self._tell(pod.key)
            self._tell(self._workload_of(pod))

    def _tell(self, subject: Hashable) -> None:
        for key in self._watching.pop(subject, ()):
            self._wake(key)

    def _wake(self, key: Hashable) -> None:
        if key in self._asleep:
            self._asleep.remove(key)
            insort(self._awake[self.seats[key].phase], self.seats[key].place)

    def _leave_turns(self, seat: Seat) -> None:
        awake = self._awake[seat.phase]
        del awake[bisect(awake, seat.place) - 1]
