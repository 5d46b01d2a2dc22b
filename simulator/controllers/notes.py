"""Facts that controllers log for the result, beside the changes themselves."""

from __future__ import annotations

from simulator.cluster import Note
from simulator.controllers.workloads import WorkloadId
from simulator.kube.pod import Pod


class Evicted(Note, frozen=True):
    pod: Pod
    cause: str
    replacement: Pod | None
    detail: str = ""


class Blocked(Note, frozen=True):
    pod: Pod
    reason: str
    fix: str = ""


class NodeAdded(Note, frozen=True):
    name: str
    group: str
    cause: str


class NodeMarked(Note, frozen=True):
    """What happened to a node, for the node map: drained, failed and the like."""

    name: str
    mark: str


class Shortcut(Note, frozen=True):
    """Until the next such note, the log only leads these workloads to an end state: they are never really so."""

    workloads: frozenset[WorkloadId] = frozenset()


class Assumed(Note, frozen=True):
    text: str


class NotModelled(Note, frozen=True):
    what: str
    pods: tuple[str, ...] = ()
