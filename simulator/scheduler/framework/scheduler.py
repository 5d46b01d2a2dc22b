"""The scheduling cycle. It chooses a node and changes nothing; the `Placer` acts on its choice."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from simulator.cluster import Cluster, Mask
from simulator.errors import within
from simulator.ingest.documents import read_documents
from simulator.kube.meta import Document
from simulator.kube.pod import Pod
from simulator.kube.releases import KubernetesRelease
from simulator.scheduler.framework.attempt import Attempt, FilterResult
from simulator.scheduler.framework.config import (
    DEFAULT_SCHEDULER,
    ProfileConfig,
    SchedulerConfig,
    check_fields,
    find_config,
    parse_config,
)
from simulator.scheduler.framework.extenders import extenders_of
from simulator.scheduler.framework.outcomes import NoPreemption, Preemption, Rejection
from simulator.scheduler.framework.plugin import ask, plugin_failed
from simulator.scheduler.framework.profile import GATED_PLUGINS, Profile, ShapePlugins
from simulator.scheduler.framework.trial import Trials
from simulator.unknowns import Caveat, Code, Doubt, Unknown

OUT_OF_SCOPE = "node(s) were not considered"


class Scheduler:
    """Holds no cluster state, so one instance serves any number of forks, and of clusters of its release."""

    def __init__(self, config: SchedulerConfig | None = None, release: KubernetesRelease | None = None) -> None:
        self.config, release = config or SchedulerConfig(), release or KubernetesRelease()
        check_fields(self.config, release)
        gated = list(filter(release.has, GATED_PLUGINS))
        self.extenders, ignored = extenders_of(self.config.extenders), self.config.left_to_extenders
        self.profiles: dict[str, Profile] = {}
        for position, written in enumerate(self.config.profiles):
            with within(field=f"profiles[{position}]"):
                self.profiles[written.scheduler_name] = Profile(written, self.extenders, ignored, gated)
        if not self.profiles:
            self.profiles[DEFAULT_SCHEDULER] = Profile(ProfileConfig(), self.extenders, ignored, gated)
        elif DEFAULT_SCHEDULER not in self.profiles:  # the configuration is a second scheduler's
            self.profiles[DEFAULT_SCHEDULER] = Profile(ProfileConfig(), gated=gated)
        self.has_permit = any(profile.points["permit"] for profile in self.profiles.values())
        self._sorter = next(iter(self.profiles.values())).sorter

    def profile_of(self, pod: Pod) -> Profile | None:
        return self.profiles.get(pod.shape.spec.scheduler_name or DEFAULT_SCHEDULER)

    def plugins_for(self, pod: Pod) -> ShapePlugins | None:
        profile = self.profile_of(pod)
        return profile.for_shape(pod.shape) if profile else None

    def not_modelled(self, pod: Pod, cluster: Cluster) -> list[Caveat]:
        profile = self.profile_of(pod)
        if profile is None:
            return [_unknown_scheduler(pod)]
        found = self._gaps_of(profile)
        found += [extender.blind_spot for extender in profile.for_shape(pod.shape).extenders] if self.extenders else []
        return found + [gap for plugin in profile.with_gaps if (gap := ask(plugin, "not_modelled", pod, cluster))]

    @property
    def asks_other_programs(self) -> bool:
        return bool(self.extenders) or any(profile.remote for profile in self.profiles.values())

    def standing_gaps(self) -> list[Caveat]:
        """What the configuration asks for and we lack, whether or not any pod meets it."""
        skipped = [gap for extender in self.extenders for gap in extender.outages.gaps()]
        return [*skipped, *(gap for profile in self.profiles.values() for gap in self._gaps_of(profile))]

    def _gaps_of(self, profile: Profile) -> list[Caveat]:
        remote: list[Caveat] = [*profile.remote.outages.gaps(), *profile.remote.gaps] if profile.remote else []
        return [*map(_unknown_plugin, profile.unknown), *remote]

    def queue_key(self, pod: Pod, cluster: Cluster) -> tuple[Any, ...]:
        """Pending pods are tried in ascending order of this."""
        first = ask(self._sorter, "queue_key", pod, cluster) if self._sorter else (-pod.priority,)
        return first, pod.serial, pod.created or cluster.now, pod.key

    def gang_of(self, pod: Pod, cluster: Cluster) -> Hashable | None:
        plugins = self.plugins_for(pod)
        for plugin in plugins.permit if plugins else ():
            if (gang := ask(plugin, "gang", pod, cluster)) is not None:
                return plugin.name, gang
        return None

    def likeness(self, pod: Pod) -> Hashable:
        """The same for pods that the scheduler cannot tell apart."""
        plugins = self.plugins_for(pod)
        if plugins is None or pod.nominated or pod.shape.has_own_claims:
            return pod.key
        if (plugins.extenders or plugins.remote) and pod.owner and pod.owner.kind != "StatefulSet":
            return pod.shape, *pod.annotations.items()  # only a random name differs, and each question is a call
        return pod.shape if plugins.alike_by_shape else pod.key

    def filter(self, pod: Pod, cluster: Cluster, among: Mask | None = None) -> Attempt:
        """Which nodes the pod fits, and why not the others. `among` keeps the choice to some nodes."""
        plugins = self.plugins_for(pod)
        attempt = Attempt(pod, cluster, str(pod.refusal) if pod.refusal else "")
        if plugins is None:
            attempt.refusal = attempt.refusal or _unknown_scheduler(pod).what
        if plugins is None or attempt.refusal:
            return attempt
        if among is not None:
            attempt.verdicts.append(FilterResult("Scope", [Rejection(~among, OUT_OF_SCOPE)]))
        if self._admit(attempt, plugins, among):
            self._filter(attempt, plugins)
            for extender in () if attempt.refusal else plugins.extenders:
                extender.narrow(attempt)
                attempt.reviewers = [*attempt.reviewers, extender.review]
        return attempt

    def attempt(self, pod: Pod, cluster: Cluster, among: Mask | None = None) -> Attempt:
        """`filter`, then the choice of a node."""
        attempt = self.filter(pod, cluster, among)
        rows, nodes = attempt.rows, cluster.nodes
        if len(rows) == 0 or attempt.node:
            return attempt
        if pod.nominated and nodes.row_of.get(pod.nominated, -1) in rows:
            attempt.node = pod.nominated
        else:
            attempt.node = nodes.at(rows[0] if len(rows) == 1 else self._best(attempt)).name
        return attempt

    def preempt(self, attempt: Attempt) -> Preemption | NoPreemption:
        """For an attempt that found no node: whom to remove, or why not."""
        if attempt.advised:
            return attempt.advised
        plugins, refusals = self.plugins_for(attempt.pod), list[NoPreemption]()
        for plugin in plugins.post_filter if plugins and not attempt.refusal else ():
            outcome = ask(plugin, "post_filter", attempt)
            if isinstance(outcome, Preemption):
                return outcome
            if outcome:
                refusals.append(outcome if isinstance(outcome, NoPreemption) else NoPreemption(outcome))
        return NoPreemption(
            ", ".join(each.reason for each in refusals), any(each.keeps_nomination for each in refusals)
        )

    def _admit(self, attempt: Attempt, plugins: ShapePlugins, among: Mask | None) -> bool:
        pod, cluster = attempt.pod, attempt.cluster
        for plugin in plugins.pre_enqueue:
            if refusal := ask(plugin, "pre_enqueue", pod, cluster):
                attempt.refusal = refusal
                return False
        if plugins.remote and plugins.remote.decide(attempt, among):
            return False
        for plugin in plugins.pre_filter:
            outcome = ask(plugin, "pre_filter", pod, cluster)
            if isinstance(outcome, str):
                attempt.pre_filter_message = outcome
                attempt.verdicts = [FilterResult(plugin.name, [Rejection(cluster.nodes.present.copy(), outcome)])]
                return False
            if isinstance(outcome, Rejection):
                attempt.verdicts.append(FilterResult(plugin.name, [outcome], source=plugin))
            elif outcome is not None:
                reason = f"node(s) didn't satisfy plugin(s) [{plugin.name}]"
                attempt.verdicts.append(FilterResult(plugin.name, [Rejection(~outcome, reason)]))
        return True

    def _filter(self, attempt: Attempt, plugins: ShapePlugins) -> None:
        pod, cluster = attempt.pod, attempt.cluster
        rejected = ~cluster.nodes.present
        for verdict in attempt.verdicts:
            rejected |= verdict.rejections[0].nodes
        for plugin in plugins.filter:
            try:
                rejections = list(plugin.filter(pod, cluster))
                for rejection in rejections:
                    if rejection.aborts and (rejection.nodes & ~rejected).any():
                        attempt.refusal = f'running "{plugin.name}" filter plugin: {rejection.reason}'
                        return
                    rejected |= rejection.nodes
            except Exception as error:
                raise plugin_failed(plugin.name, error) from error
            attempt.verdicts.append(FilterResult(plugin.name, rejections, plugin.reports_every_reason, plugin))
        if cluster.nominated:
            trials = Trials(attempt)
            for row in trials.nominees:
                if failed := trials.on(row).with_nominees():
                    attempt.held[row], rejected[row] = failed, True
        attempt.rows = (~rejected).nonzero()[0]

    def _best(self, attempt: Attempt) -> int:
        pod, cluster, rows = attempt.pod, attempt.cluster, attempt.rows
        profile = self.profile_of(pod)
        assert profile
        totals = np.zeros(len(rows), np.int64)
        for plugin, weight in profile.scorers:
            try:
                rebuilt = attempt.nodes_rebuilt
                scores = plugin.score_rebuilt(pod, cluster, rows) if rebuilt else plugin.score(pod, cluster, rows)
                if isinstance(scores, list | tuple):
                    scores = np.array(scores)
                if isinstance(scores, np.ndarray):
                    totals += scores if weight == 1 else scores * weight
            except Exception as error:
                raise plugin_failed(plugin.name, error) from error
            if scores is not None:
                attempt.scores.append((plugin.name, weight, scores))
        for extender in profile.for_shape(pod.shape).extenders if self.extenders else ():
            if (scores := extender.scores(attempt)) is not None:
                totals += scores * extender.config.weight
                attempt.scores.append((extender.name, extender.config.weight, scores))
        if not cluster.nodes.in_name_order:  # ties go to the first name
            totals *= cluster.nodes.size
            totals -= cluster.nodes.rank.take(rows)
        return int(rows[totals.argmax()])


def _unknown_scheduler(pod: Pod) -> Unknown:
    name = pod.spec.scheduler_name
    what = f"scheduler {name} is not modelled, so its pods are left pending"
    fix = "Add a profile of that name to the scheduler configuration."
    return Unknown(Code.SCHEDULER, name, what, fix, Doubt.OWN_PODS)


def _unknown_plugin(name: str) -> Unknown:
    what = f"scheduler plugin {name} is not modelled, so it was left out"
    return Unknown(Code.SCHEDULER, name, what, "Install a plugin of that name, or ask your scheduler as an extender.")


def checked_config(documents: list[Any]) -> Document:
    """The KubeSchedulerConfiguration among these, once a scheduler has accepted it. Raises InputError."""
    config = find_config(documents)
    Scheduler(parse_config(config))
    return config


def read_config(data: bytes, source: str) -> Document:
    with within(source=source):
        return checked_config(read_documents(data, source))
