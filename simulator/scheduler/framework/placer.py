"""The one way to put a pod on a node: the cycle, then `reserve`, the binding and `permit`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from simulator.cluster import Change, Cluster, Ints, Mask
from simulator.cluster.journal import is_binding
from simulator.cluster.log import Fork
from simulator.kube.pod import Pod
from simulator.scheduler.framework.attempt import Attempt
from simulator.scheduler.framework.plugin import ask
from simulator.scheduler.framework.profile import ShapePlugins
from simulator.scheduler.framework.scheduler import Scheduler

Choose = Callable[[Attempt], int]
"""Picks one of an attempt's feasible rows, in place of scoring."""


def lowest(preference: Ints) -> Choose:
    return lambda attempt: int(attempt.rows[preference.take(attempt.rows).argmin()])


class Placer:
    def __init__(self, scheduler: Scheduler, cluster: Cluster) -> None:
        self.scheduler, self.cluster = scheduler, cluster
        self._open_batches = 0

    def place(self, pod: Pod, among: Mask | None = None, choose: Choose | None = None) -> Attempt:
        """Nothing is preempted. Unless the attempt has a `bound` pod, nothing has changed."""
        if choose is None:
            attempt = self.scheduler.attempt(pod, self.cluster, among)
        elif len((attempt := self.scheduler.filter(pod, self.cluster, among)).rows):
            attempt.node = self.cluster.nodes.at(choose(attempt)).name
        self.bind(attempt)
        return attempt

    def bind(self, attempt: Attempt) -> Pod | None:
        """The second half of `place`, for a caller that has looked at the attempt first."""
        pod, node, cluster = attempt.pod, attempt.node, self.cluster
        if not node:
            return None
        plugins, nominated = self.scheduler.plugins_for(pod), node == pod.nominated
        if not (plugins and (plugins.reserve or plugins.permit)):
            attempt.bound = cluster.force_bind(pod, node, nominated)
            return attempt.bound
        with cluster.fork() as fork:
            bound = cluster.force_bind(pod, node, nominated)
            waits_for_gang = self._open_batches and self.scheduler.gang_of(bound, cluster) is not None
            is_asked = plugins.permit and not waits_for_gang
            attempt.turned_away = self._reserve(plugins, bound) or (self._permit(bound) if is_asked else "")
            attempt.bound = None if attempt.turned_away else bound
            if attempt.bound:
                fork.commit()
        return attempt.bound

    def bind_all(self, pods: Sequence[Pod], rows: Sequence[int]) -> list[Pod | None]:
        """`bind` in a trial, for pods of one shape, each to another row that one verdict has found feasible."""
        cluster, plugins = self.cluster, self.scheduler.plugins_for(pods[0])
        has_a_say = plugins and (plugins.reserve or plugins.permit)
        if len(pods) > 1 and not has_a_say and not any(pod.refusal for pod in pods):
            return [*cluster.force_bind_on_trial(pods, rows)]
        pairs = zip(pods, cluster.nodes.names_at(rows), strict=True)
        return [None if pod.refusal else self.bind(Attempt(pod, cluster, node=node)) for pod, node in pairs]

    @contextmanager
    def together(self) -> Iterator[Batch]:
        """A fork in which a gang's members can be placed one by one. Outside it, each must pass `permit` alone."""
        self._open_batches += 1
        try:
            with self.cluster.fork() as fork:
                yield Batch(fork, partial(self._refused_gang_members, fork.start))
        finally:
            self._open_batches -= 1

    def _refused_gang_members(self, since: int) -> Iterator[tuple[Pod, str]]:
        cluster = self.cluster
        for entry in cluster.log[since:] if self.scheduler.has_permit else ():
            if not (isinstance(entry, Change) and isinstance(entry.after, Pod) and is_binding(entry)):
                continue
            pod = cluster.current(entry.after)
            if pod and pod.node and self.scheduler.gang_of(pod, cluster) is not None and (why := self._permit(pod)):
                yield pod, why

    def _reserve(self, plugins: ShapePlugins, bound: Pod) -> str:
        for plugin in plugins.reserve:
            if refusal := ask(plugin, "reserve", bound, bound.node, self.cluster):
                return f"{plugin.name} could not reserve {bound.node}: {refusal}"
        return ""

    def _permit(self, bound: Pod) -> str:
        plugins = self.scheduler.plugins_for(bound)
        refusals = (ask(plugin, "permit", bound, self.cluster) for plugin in (plugins.permit if plugins else ()))
        return str(next(filter(None, refusals), ""))


@dataclass(frozen=True, slots=True)
class Batch:
    _fork: Fork
    refused: Callable[[], Iterator[tuple[Pod, str]]]
    """The members of gangs that were placed in it and that `permit` turns away, each with why."""

    def commit(self) -> tuple[Pod, str] | None:
        """Keep what was placed, unless a gang is refused: then the first refusal is returned, and nothing is kept."""
        if (refusal := next(self.refused(), None)) is None:
            self._fork.commit()
        return refusal
