"""What a scheduler plugin is. It joins an extension point by defining that point's method."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from simulator.cluster import Cluster, Ints, Mask, Rows, cached_on
from simulator.errors import Cancelled, InputError, RunError
from simulator.kube.meta import Document
from simulator.kube.pod import Pod
from simulator.kube.shape import Shape
from simulator.kube.snapshot import Snapshot
from simulator.scheduler.framework.attempt import Attempt
from simulator.scheduler.framework.outcomes import Failure, NoPreemption, Preemption, Rejection
from simulator.scheduler.framework.replicas import Gate, OwnScore, Recheck, RelativeScore
from simulator.unknowns import Caveat

MAX_SCORE = 100


class Trial(Protocol):
    """A filter's verdict on one node while other pods come and go there, as they do in preemption."""

    def shift(self, other: Pod, by: int) -> None:
        """`by` is 1 when `other` joins the node and -1 when it leaves."""

    def failures(self) -> Sequence[Failure]: ...


class Standing(NamedTuple):
    """All that a node's verdict and its Trial rest on, beside the node and the pods on it."""

    rules: Hashable
    columns: Sequence[Ints | Mask] = ()
    """The fewer values these take, the more is reused."""
    unsure: Mask | bool = False
    """The nodes on which it rests on more."""


class Coupling(IntEnum):
    """How far placing one replica can change a verdict on the next, other than by taking up resources."""

    NONE = 0
    ONE_PER_HOST = 1
    """A replica shuts the next out of its own host, and changes nothing elsewhere."""
    ZONE_SPREAD = 2
    """Beyond that, a replica can only count against its own zone."""
    ANY = 3


class Plugin:
    """One instance serves one profile. Only `reserve` may change the cluster."""

    name: ClassVar[str]
    reads_pods: ClassVar[bool] = True
    """Whether `filter` looks at other pods. If so and there is no `trials`, preemption tries each change for real."""
    alike_by_shape: ClassVar[bool] = False
    """Whether two pods of one shape always get the same verdict, whatever their names and annotations."""
    reports_every_reason: ClassVar[bool] = False
    """Whether the scheduler's message counts all of a node's reasons from this plugin, or only the first."""
    runs_on_kubelet: ClassVar[bool] = False
    """Whether the kubelet makes this check too, so that it holds for a pod that names its node."""
    about_neighbours: ClassVar[bool] = False
    """Whether `filter` judges the pods around a node, and not the node, so that an empty one says little."""
    spares_equals: ClassVar[bool] = False
    """Whether `post_filter` removes only pods of lower priority."""

    def __init__(self, args: Document) -> None:
        """`args` are the plugin's entry under `pluginConfig`. Raise InputError to refuse them."""

    @classmethod
    def args_beside_extenders(cls, args: Document, resources: Sequence[str]) -> Document:
        """Its arguments where extenders count these resources in the scheduler's place."""
        return args

    def joins(self, filters: Sequence[Plugin]) -> None:
        """Told once of the profile's filters, if it is one of them."""

    def applies(self, shape: Shape) -> bool:
        """False spares pods of this shape every call but `score`. Asked once for each shape."""
        return True

    def gains_from_arrivals(self, shape: Shape) -> bool:
        """Whether placing another pod can make a node pass. If not, a pod that failed waits until room is made."""
        return not self.alike_by_shape

    def coupling(self, shape: Shape, cluster: Cluster) -> Coupling:
        """Anything less than ANY lets replicas be counted by arithmetic, and placed several to a cycle."""
        return Coupling.ANY

    def is_one_per_host(self, shape: Shape, cluster: Cluster) -> bool:
        """Whether it keeps two pods of this shape off one node, whatever else couples them."""
        return False

    def pre_enqueue(self, pod: Pod, cluster: Cluster) -> str | None:
        """Why the pod may not even be tried yet."""
        raise NotImplementedError

    def queue_key(self, pod: Pod, cluster: Cluster) -> tuple[Any, ...]:
        """Pods are tried in ascending order of this; ties go by age."""
        raise NotImplementedError

    def pre_filter(self, pod: Pod, cluster: Cluster) -> str | Mask | Rejection | None:
        """A reason that turns every node down, or the only nodes worth filtering.

        After a Rejection the filters still run, so that preemption can be weighed; that needs `trials`.
        """
        raise NotImplementedError

    def filter(self, pod: Pod, cluster: Cluster) -> Iterable[Rejection]:
        raise NotImplementedError

    def replica_filter(self, pod: Pod, cluster: Cluster) -> Recheck | None:
        """Stands in for `coupling` where a replica, once reserved, changes the verdict on its own node alone."""
        return None

    def trials(self, pod: Pod, cluster: Cluster) -> Callable[[int], Trial] | None:
        """Starts a Trial for a row; None if no other pod can change this pod's verdicts."""
        raise NotImplementedError

    def standing(self, pod: Pod, cluster: Cluster) -> Standing | None:
        """Lets preemption and Cluster Autoscaler's estimates reuse what they have found. None if it cannot say."""
        return None

    def post_filter(self, attempt: Attempt) -> Preemption | NoPreemption | str:
        """When no node fits: the pods to remove, or why that would not help."""
        raise NotImplementedError

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Ints | int | None:
        """From 0 to 100 for each of the feasible `rows`, or one number for all, or None to abstain."""
        raise NotImplementedError

    def replica_scores(self, pod: Pod, cluster: Cluster) -> Sequence[OwnScore | RelativeScore] | None:
        """Stands in for `score` once one replica has a node. Empty if all nodes score alike; None if it cannot."""
        return None

    def score_rebuilt(self, pod: Pod, cluster: Cluster, rows: Rows) -> Ints | int | None:
        """After an extender has answered with whole nodes: kube-scheduler then sees no pods or images on them."""
        return self.score(pod, cluster, rows)

    def reserve(self, pod: Pod, node: str, cluster: Cluster) -> str | None:
        """Claim what the pod needs on its node, or say why not. Changes to the cluster are reverted with the pod."""
        raise NotImplementedError

    def reserves(self, shape: Shape, cluster: Cluster) -> bool:
        """False promises that `reserve` does nothing for this shape here, so that its replicas can be counted."""
        return True

    def gang(self, pod: Pod, cluster: Cluster) -> Hashable | None:
        """Pending pods with the same answer are placed together, before `permit` is asked about any of them."""
        return None

    def permit(self, pod: Pod, cluster: Cluster) -> str | None:
        """Why a pod that has just been placed may not stay. A refusal takes its whole gang back."""
        raise NotImplementedError

    def not_modelled(self, pod: Pod, cluster: Cluster) -> Caveat | None:
        """What this plugin could not take into account for the pod. An `Unknown` also keeps the run from passing."""
        return None

    def defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Plugin, method)


class NodeOnlyPlugin(Plugin):
    """For a plugin whose filter reads nothing but the pod's shape and objects other than pods."""

    reads_pods = False
    alike_by_shape = True


class NodeProperty(NodeOnlyPlugin):
    """For a filter that judges each node by itself. No placement changes that, not even through its volumes."""

    def coupling(self, shape: Shape, cluster: Cluster) -> Coupling:
        return Coupling.NONE


class JudgesRoom(Plugin):
    """The filter that compares a pod's requests with what nodes have free."""

    def needs(self, shape: Shape) -> list[tuple[str, int]]:
        """What a node must have free, a pod slot included."""
        raise NotImplementedError

    def short_of(self, resource: str, nodes: Mask) -> Rejection:
        raise NotImplementedError


class SpreadsOverZones(Plugin):
    """A filter whose coupling may be ZONE_SPREAD."""

    def admits(self, pod: Pod, cluster: Cluster, room: Ints) -> Ints | None:
        """How many replicas it lets onto each node, given the room for them. None if only placing them can tell."""
        raise NotImplementedError

    def filter_after(self, pod: Pod, cluster: Cluster, more: Ints) -> list[Rejection]:
        """What `filter` would say with this many more replicas on each node."""
        raise NotImplementedError

    def gates(self, pod: Pod, cluster: Cluster) -> list[Gate]:
        """They stand in for the rejections that preemption may help with, whatever the coupling."""
        raise NotImplementedError


def scaled_to_max(raw: Ints) -> Ints | int:
    """Scores stretched so that the highest becomes 100."""
    top = int(raw.max())
    return raw * MAX_SCORE // top if top else 0


def kept_scaled_to_max(raw: Ints, sign: int = 1) -> RelativeScore:
    """`scaled_to_max` of a column that no binding changes."""

    def scores(rows: list[int], feasible: int) -> list[int]:
        values = [raw.item(row) for row in rows]
        top = max(values) or 1
        return [value * MAX_SCORE // top * sign for value in values]

    return RelativeScore(scores, traits=[raw])


def without_pods(cluster: Cluster, rows: Rows) -> tuple[Cluster, Rows]:
    """For `score_rebuilt`: a cluster of the nodes alone, and their rows in it."""
    return _empty_nodes(cluster), cluster.nodes.rank[rows].astype(np.intp)


@cached_on("Node")
def _empty_nodes(cluster: Cluster) -> Cluster:
    return Cluster(Snapshot(objects={"Node": list(cluster.nodes)}), cluster.release)


def ask(plugin: Plugin, method: str, *arguments: Any) -> Any:
    try:
        return getattr(plugin, method)(*arguments)
    except Exception as error:
        raise plugin_failed(plugin.name, error) from error


def plugin_failed(name: str, error: Exception) -> Exception:
    if isinstance(error, RunError | InputError | Cancelled):
        return error
    return RunError(f"plugin {name} raised {type(error).__name__}: {error}")


@contextmanager
def blaming(plugin: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise plugin_failed(plugin, error) from error
