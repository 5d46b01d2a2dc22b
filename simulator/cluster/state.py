"""A cluster that can change, and change back. Every change goes into one log: reverting undoes the log's tail."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any, Protocol, TypeVar, cast

import msgspec
import numpy as np

from simulator.cluster.columns import Rows, SparseColumn
from simulator.cluster.log import Change, Fork, Note, Tick, Undo
from simulator.cluster.node_table import NodeTable
from simulator.cluster.pod_index import NO_ROW, PodIndex, Query
from simulator.cluster.pods_by_node import PodsByNode
from simulator.grouping import grouped
from simulator.kube.gated_fields import ReleaseShapes
from simulator.kube.meta import KubeObject
from simulator.kube.node import Node
from simulator.kube.pod import Pod
from simulator.kube.releases import KubernetesRelease
from simulator.kube.snapshot import Snapshot

K = TypeVar("K", bound=KubeObject)
_FEWEST_IN_BULK = 3
_by_key, _by_shape = attrgetter("key"), attrgetter("shape")


class Index(Protocol):
    """A running summary of the pods. `row` is `NO_ROW` for a pod that takes up no room."""

    def count(self, pod: Pod, row: int, by: int) -> None: ...


X = TypeVar("X", bound=Index)


class Cluster:
    """Whatever it lists comes in a fixed order, so that an answer never depends on what was tried and reverted."""

    def __init__(self, snapshot: Snapshot, release: KubernetesRelease | None = None) -> None:
        self.snapshot, self.release = snapshot, release or KubernetesRelease()
        self.now: datetime = snapshot.taken_at or datetime.fromtimestamp(0, UTC)
        self.shapes = ReleaseShapes(self.release)
        self.log: list[Change | Note] = []
        self.settings: dict[Hashable, Any] = {}
        """Controllers' own state. Write it through `set`."""
        self.price_of: Callable[[Node], float | None] = lambda node: None
        """Per hour, for plugins. The simulation sets it, since prices are known only above them."""
        self.depth = 0
        """How many forks are open."""
        self.elapsed = 0.0
        """The simulation's clock: seconds since the snapshot. The loop moves it."""
        self.revision = 0
        """Counts every change to a pod or object, reverts included."""
        self.easings = 0
        """Counts the changes that may make room: all but the arrival of a pod."""
        self.arrivals = 0
        """Counts pods taking up room."""
        self._objects = {kind: {o.key: o for o in objects} for kind, objects in snapshot.objects.items()}
        self.nodes = NodeTable(self.all(Node))
        self.pods: dict[str, Pod] = snapshot.layout.by_key.copy()
        self.pod_index = PodIndex(snapshot.layout.by_shape, self.row_of)
        self._on_node = PodsByNode(snapshot.layout.by_node)
        self._waiting = {key: pod for key, pod in snapshot.layout.by_node.get("", {}).items() if pod.active}
        self.nominated = {key: pod for key, pod in self._waiting.items() if pod.nominated}
        self.schedulable = {
            shape: {pod.key: pod for pod in pods} for shape, pods in grouped(self._waiting.values(), _by_shape).items()
        }
        """The pods that wait for the scheduler, by shape."""
        self.starting: dict[str, Pod] = {}
        self._newly_starting: dict[str, Pod] = {}
        self.refused: dict[str, Pod] = {}
        self._indexes: dict[Hashable, Any] = {}
        self._of_room: set[Hashable] = set()
        self._caches: dict[object, dict[Any, Any]] = {}
        self._caches_by_kind: dict[str, list[dict[Any, Any]]] = {}
        self._watchers: dict[str, list[Callable[[KubeObject | None, KubeObject | None], None]]] = {}
        self._load_pods()

    def get(self, kind: type[K], key: str) -> K | None:
        return cast(K | None, self.find(kind.__name__, key))

    def all(self, kind: type[K]) -> list[K]:
        return cast(list[K], self.of_kind(kind.__name__))

    def find(self, kind: str, key: str) -> KubeObject | None:
        objects = self._objects.get(kind)
        return objects.get(key) if objects else None

    def of_kind(self, kind: str) -> list[KubeObject]:
        objects = self._objects.get(kind, {})
        return [objects[key] for key in sorted(objects)]

    def count(self, kind: str) -> int:
        return len(self._objects.get(kind, ()))

    def knows(self, kind: str) -> bool:
        """Whether the snapshot covers this kind, so that an object's absence means something."""
        return kind in self.snapshot.kinds or bool(self.snapshot.objects.get(kind))

    def row_of(self, pod: Pod) -> int:
        """The row on which the pod takes up room."""
        return NO_ROW if pod.phase in ("Succeeded", "Failed") else self.nodes.row_of.get(pod.node, NO_ROW)

    def pods_on(self, node: str, finished: bool = False) -> list[Pod]:
        pods = self._on_node.of(node)
        return sorted(pods if finished else [pod for pod in pods if not pod.finished], key=_by_key)

    def current(self, pod: Pod) -> Pod | None:
        """The same pod as it now is. None if it is gone, even if another has taken its name."""
        now = self.pods.get(pod.key)
        return now if now and now.serial == pod.serial else None

    def pending(self) -> list[Pod]:
        """Pods that want a node, those that the API server refuses included."""
        return sorted(self._waiting.values(), key=_by_key)

    def pending_since(self, serial: int) -> list[Pod]:
        """Those that the simulation has made since then."""
        return sorted((pod for pod in self._waiting.values() if pod.serial >= serial), key=_by_key)

    def pending_daemons(self) -> list[Pod]:
        return sorted((pod for pod in self._waiting.values() if pod.is_daemon), key=_by_key)

    def owned_by(self, namespace: str, kind: str, name: str) -> list[Pod]:
        shapes = self.pod_index.owned_by(namespace, kind, name)
        return sorted([pod for shape in shapes for pod in self.pod_index.members[shape].values()], key=_by_key)

    def matching(self, query: Query) -> list[Pod]:
        """Pods in any phase, on a node or not, in no particular order."""
        members = self.pod_index.members
        pods = [pod for shape in self.pod_index.shapes(query) for pod in members[shape].values() if not pod.refusal]
        return pods if query.with_terminating else [pod for pod in pods if not pod.terminating]

    def per_node(self, query: Query) -> SparseColumn:
        """How many matching pods each node holds; kept up to date from the first call on."""
        return self.pod_index.per_node(query)

    def index(self, build: Callable[[Cluster], X]) -> X:
        """The cluster's one instance of this index, told of every pod there is and of every later change."""
        index: X | None = self._indexes.get(build)
        if index is None:
            index = self._indexes[build] = build(self)
            for pod in self.pods.values():
                index.count(pod, self.row_of(pod), 1)
        return index

    def watch(self, kind: str, tell: Callable[[KubeObject | None, KubeObject | None], None]) -> None:
        """`tell(before, after)` follows every later change to an object of this kind, reverts included."""
        self._watchers.setdefault(kind, []).append(tell)

    def put(self, changed: KubeObject) -> None:
        """Create or replace an object, a Node among them."""
        self._change(self.find(changed.kind, changed.key), changed)

    def put_pod(self, pod: Pod) -> None:
        self.log.append(Change(old := self.pods.get(pod.key), pod))
        self._swap_pod(old, pod)

    def delete(self, gone: Pod | KubeObject) -> None:
        self._change(self.pods[gone.key] if isinstance(gone, Pod) else self.find(gone.kind, gone.key), None)

    def force_bind(self, pod: Pod, node: str, nominated: bool = False) -> Pod:
        """Put a pod on a node with no check at all, for its kubelet to start. `Placer.place` is the checked way."""
        since = None if self.nodes.down[self.nodes.row_of[node]] else self.elapsed
        bound = msgspec.structs.replace(
            pod, node=node, phase="Pending", ready=False, nominated="", starting_since=since
        )
        self.log.append(Change(old := self.pods.get(pod.key), bound, nominated))
        self._swap_pod(old, bound)
        return bound

    def force_bind_on_trial(self, pods: Sequence[Pod], rows: Sequence[int]) -> list[Pod]:
        """Pods of one shape, each on another row, which no kubelet starts. It is quicker for new pods."""
        replace = msgspec.structs.replace
        bound = {
            pod.key: replace(pod, node=node, phase="Pending", ready=False, nominated="", starting_since=None)
            for pod, node in zip(pods, self.nodes.names_at(rows), strict=True)
        }
        if len(pods) < _FEWEST_IN_BULK or not self.pods.keys().isdisjoint(bound) or any(pod.deleted for pod in pods):
            for pod in bound.values():
                self.put_pod(pod)
            return [*bound.values()]
        at = np.array(rows, np.intp)
        start = len(self.log)
        self.log += [Change(None, pod) for pod in bound.values()]
        self._count_all(bound, rows, at, 1)

        def revert() -> None:
            del self.log[start:]
            self._count_all(bound, rows, at, -1)

        self.on_revert(revert)
        return [*bound.values()]

    def note(self, note: Note) -> None:
        self.log.append(note)

    def set(self, key: Hashable, value: Any) -> None:
        """Keep an immutable value, or drop it with None, in a way that a revert undoes."""
        self.on_revert(partial(self._set, key, self.settings.get(key)))
        self._set(key, value)

    def move_clock(self, to: float, is_idle: bool = False) -> None:
        self.log.append(Tick(self.elapsed, to, is_idle))
        self.elapsed = to

    def take_newly_starting(self) -> list[Pod]:
        """Those that have joined `starting` since the last call, also by a revert."""
        taken, self._newly_starting = self._newly_starting, {}
        return [pod for key, pod in taken.items() if self.starting.get(key) is pod]

    def keep_up(self, index: Index, only_room: bool = False) -> None:
        """It is told of every change from now on. With `only_room`, not of one that leaves a pod where it is."""
        self._indexes[id(index)] = index
        if only_room:
            self._of_room.add(id(index))

    def let_go(self, index: Index) -> None:
        self._indexes.pop(id(index), None)
        self._of_room.discard(id(index))

    @contextmanager
    def keeping_up(self, index: Index) -> Iterator[None]:
        self.keep_up(index)
        try:
            yield
        finally:
            self.let_go(index)

    def on_revert(self, action: Callable[[], object]) -> None:
        """For state that is kept outside the cluster and must go back with it."""
        self.log.append(Undo(action))

    def next_serial(self) -> int:
        """Greater than that of any pod made before."""
        return len(self.log) + 1

    @contextmanager
    def fork(self) -> Iterator[Fork]:
        """Changes made inside are reverted unless the fork is committed. Forks nest."""
        fork = Fork(len(self.log))
        self.depth += 1
        try:
            yield fork
        finally:
            self.depth -= 1
            while not fork.committed and len(self.log) > fork.start:
                entry = self.log.pop()
                if isinstance(entry, Change):
                    self._swap(entry.after, entry.before)
                elif isinstance(entry, Undo):
                    entry.action()
                elif isinstance(entry, Tick):
                    self.elapsed = entry.before

    def _set(self, key: Hashable, value: Any) -> None:
        if value is None:
            self.settings.pop(key, None)
        else:
            self.settings[key] = value

    def _change(self, old: Pod | KubeObject | None, new: KubeObject | None) -> None:
        self.log.append(Change(old, new))
        self._swap(old, new)

    def _swap(self, old: Any, new: Any) -> None:
        if isinstance(either := old if new is None else new, Pod):
            self._swap_pod(old, new)
        else:
            self._swap_object(either, new)

    def _swap_pod(self, old: Pod | None, new: Pod | None) -> None:
        self.revision += 1
        if old is not None:
            if new is not None and old.node and _takes_the_same_room(old, new):
                self._swap_in_place(old, new)
                return
            self._remove(old)
            if new is None:
                del self.pods[old.key]
        if new is not None:
            self.pods[new.key] = new
            self._add(new)

    def _swap_in_place(self, old: Pod, new: Pod) -> None:
        """Every placed pod starts once, and that moves nothing: the columns and counts can be left alone."""
        key = new.key
        self.pods[key] = self._on_node.put[new.node][key] = self.pod_index._own_members[new.shape][key] = new
        self.starting.pop(key, None)
        if new.starting_since is not None:
            self.starting[key] = self._newly_starting[key] = new
        for handle, index in self._indexes.items():
            if handle not in self._of_room:
                index.count(old, row := self.row_of(new), -1)
                index.count(new, row, 1)

    def _swap_object(self, either: KubeObject, new: Any) -> None:
        self.revision += 1
        objects = self._objects.setdefault(either.kind, {})
        if either.kind == "Node":
            comes_or_goes = new is None or either.key not in objects
            residents = self.pods_on(either.name) if comes_or_goes else []
            for pod in residents:
                self._remove(pod)
            self.nodes._swap(either.name, new)
            for pod in residents:
                self._add(pod)
        old = objects.get(either.key)
        if new is None:
            del objects[either.key]
        else:
            objects[either.key] = new
        self.easings += 1
        for cache in self._caches_by_kind.get(either.kind, ()):
            cache.clear()
        for tell in self._watchers.get(either.kind, ()):
            tell(old, new)

    def _add(self, pod: Pod) -> None:
        key, row = pod.key, NO_ROW
        self.pod_index._own_members[pod.shape][key] = pod
        if pod.node:
            row, self._on_node.put[pod.node][key] = self.row_of(pod), pod
            if pod.starting_since is not None:
                self.starting[key] = self._newly_starting[key] = pod
        elif pod.active:
            self._waiting[key] = pod
            (self.refused if pod.refusal else self.schedulable.setdefault(pod.shape, {}))[key] = pod
            if pod.nominated:
                self.nominated[key] = pod
        if row != NO_ROW:
            self.nodes._charge(row, pod.shape, 1)
            self.pod_index._count(pod, row, 1)
        if row != NO_ROW or pod.nominated:
            self.arrivals += 1
        for index in self._indexes.values():
            index.count(pod, row, 1)

    def _remove(self, pod: Pod) -> None:
        key, row = pod.key, NO_ROW
        del self.pod_index._own_members[pod.shape][key]
        if pod.node:
            row = self.row_of(pod)
            self._on_node.remove(pod)
            self.starting.pop(key, None)
        elif self._waiting.pop(key, None):
            self.nominated.pop(key, None)
            del (alike := self.refused if pod.refusal else self.schedulable[pod.shape])[key]
            if not (alike or pod.refusal):
                del self.schedulable[pod.shape]
        if row != NO_ROW:
            self.nodes._charge(row, pod.shape, -1)
            self.pod_index._count(pod, row, -1)
        if row != NO_ROW or pod.nominated:
            self.easings += 1
        for index in self._indexes.values():
            index.count(pod, row, -1)

    def _count_all(self, pods: dict[str, Pod], rows: Sequence[int], at: Rows, by: int) -> None:
        """`_add` or `_remove` for bound pods of one shape, each on another row."""
        shape, on_node = next(iter(pods.values())).shape, self._on_node
        members = self.pod_index._own_members[shape]
        if by > 0:
            self.pods.update(pods)
            members.update(pods)
            for key, pod in pods.items():
                on_node.put[pod.node][key] = pod
            self.arrivals += len(pods)
        else:
            for key, pod in pods.items():
                del self.pods[key], members[key]
                on_node.remove(pod)
            self.easings += len(pods)
        self.revision += len(pods)
        self.nodes._charge_each(at, shape, by)
        self.pod_index._count_on(rows, shape, by)
        for index in self._indexes.values():
            for pod, row in zip(pods.values(), rows, strict=True):
                index.count(pod, row, by)

    def _load_pods(self) -> None:
        """Charges the nodes, in bulk."""
        layout = self.snapshot.layout
        row_at = [self.nodes.row_of.get(node, NO_ROW) for node in layout.by_node]
        rows = np.array(row_at, np.intp).take(np.fromiter(chain.from_iterable(layout.hosts.values()), np.intp))
        shapes = np.repeat(np.arange(len(layout.hosts)), np.fromiter(map(len, layout.hosts.values()), np.intp))
        self.nodes._charge_all(rows[rows != NO_ROW], shapes[rows != NO_ROW], list(layout.hosts))


def _takes_the_same_room(old: Pod, new: Pod) -> bool:
    return old.shape is new.shape and old.node == new.node and old.serial == new.serial and old.active and new.active
