"""Turns the end state of a simulation, and its history, into a result."""

from __future__ import annotations

from collections import Counter

from msgspec.structs import replace

from simulator.analysis.history import History, serves
from simulator.analysis.pending import pending_pods
from simulator.analysis.queues import queued_work, quota_changes
from simulator.cluster import Cluster, cached_on
from simulator.controllers.workloads.groups import in_whole_groups
from simulator.controllers.workloads.rollouts import progress_deadline, split_by_revision
from simulator.engine.meshes import is_scratch_of_a_mesh
from simulator.engine.notes import Blocked, Cause, Evicted
from simulator.engine.simulation import Simulation
from simulator.kube.decode import describe
from simulator.kube.pod import Pod
from simulator.kube.workloads import WorkloadId
from simulator.operations.release import Release
from simulator.scenario.fit_recorder import final_fits
from simulator.scenario.node_states import Baseline
from simulator.scenario.result import (
    Availability,
    BlockedPod,
    Eviction,
    FailedJob,
    HeldRelease,
    Loss,
    Placement,
    RolloutState,
    RunResult,
    StrandedPod,
    Summary,
    Switchover,
)
from simulator.scenario.timeline import add_times


def collect(sim: Simulation, history: History, baseline: Baseline, detail: int) -> RunResult:
    """With no `detail`, only what a verdict needs: that costs no more than the changes did."""
    result = RunResult()
    result.pending, attempts = pending_pods(sim, detail > 0)
    result.evictions = [_eviction(sim, history, each) for each in history.evictions]
    result.blocked = [_blocked(sim, each) for each in history.blocked.values()]
    result.stranded = _stranded(sim, history)
    result.lost = _losses(sim, history)
    result.failed_jobs = [
        FailedJob(job.key, str(each.reason), each.reason.fix.advice) for job, each in history.failed_jobs.items()
    ]
    result.queued, result.quotas = queued_work(sim, history.queue_events, detail > 0), quota_changes(sim)
    result.suspended = [
        each.key for each in history.applied.values() if each.spec.suspend and not each.metadata.controller
    ] + [each.key for each in history.suspended]
    result.switchovers = [
        Switchover(each.workload.key, each.old, each.new.key, each.new.node) for each in history.switchovers
    ]
    result.held_releases = [_held(sim, each) for each in sim.loop.all(Release)]
    result.rejected = list(history.rejections)
    result.availability = _availability(sim, history, in_detail=detail > 0)
    result.rollouts = _rollouts(sim, history, {each.pod: each.message for each in result.pending})
    result.scale_up = dict(sorted(history.added_by_group(Cause.SCALE_UP).items()))
    result.removed_nodes = [node.name for node in history.removed]
    result.assumptions = history.assumptions
    result.summary = _summary(result, history, baseline)
    if detail:
        result.placements = _placements(sim, history)
        result.groups, result.nodes = baseline.groups(history), baseline.nodes(history)
        result.fit = final_fits(sim, attempts, detail)
    return result


def _held(sim: Simulation, release: Release) -> HeldRelease:
    first = release.waits_for(sim)[0]
    return HeldRelease(first.key, first.kind, list(map(describe, release.unapplied)))


def _blocked(sim: Simulation, blocked: Blocked) -> BlockedPod:
    pod, reason, fix = blocked.pod, blocked.reason, blocked.reason.fix
    return BlockedPod(pod.key, pod.node, str(reason), sim.workloads.of(pod).key, fix.advice, reason.code, fix.step)


def _eviction(sim: Simulation, history: History, evicted: Evicted) -> Eviction:
    pod, workload = evicted.pod, sim.workloads.of(evicted.pod)
    replacement = evicted.replacement.key if evicted.replacement else None
    return Eviction(
        pod.key, workload.key, evicted.cause.value, pod.node, history.landing(evicted),
        workload.kind, replacement, history.recovered(evicted), evicted.detail, evicted.by,
    )  # fmt: skip


def _stranded(sim: Simulation, history: History) -> list[StrandedPod]:
    cluster = sim.cluster
    pods = (pod for key in sorted(history.unready) if (pod := cluster.pods.get(key)) and pod.active and not pod.ready)
    return [
        StrandedPod(pod.key, sim.workloads.of(pod).key, pod.node)
        for pod in pods
        if pod.node in cluster.nodes and cluster.nodes[pod.node].is_down and not (pod.is_daemon or pod.is_mirror)
    ]


def _losses(sim: Simulation, history: History) -> list[Loss]:
    def lost(pod: Pod) -> Loss:
        failure = history.failed_jobs.get(workload := sim.workloads.of(pod))
        why = f"its Job fails, as {failure.reason}" if failure else "no controller brings it back"
        return Loss(pod.key, workload.key, pod.node, "pod", why)

    losses = [lost(pod) for pod in history.stopped_with_job]
    for eviction in (each for each in history.evictions if not each.pod.finished):
        pod, workload = eviction.pod, sim.workloads.of(eviction.pod).key
        if eviction.replacement is None:
            losses.append(lost(pod))
        scratch = [
            volume.name for volume in pod.spec.volumes if volume.empty_dir and not is_scratch_of_a_mesh(pod, volume)
        ]
        if scratch and not pod.serial:
            losses.append(Loss(pod.key, workload, pod.node, "emptyDir", f"the data in {', '.join(scratch)}"))
    return losses


def _availability(sim: Simulation, history: History, in_detail: bool) -> list[Availability]:
    """Those that reach zero first, then by the share that they are down to."""
    ranked = []
    gone = [*(each.pod for each in history.evictions if not each.replacement), *history.stopped_with_job]
    unreplaced = Counter(sim.workloads.of(pod) for pod in gone if not (pod.finished or pod.is_mirror))
    for workload, readiness in history.readiness.items():
        if workload.kind == "Pod" and not readiness.lowest:
            continue
        if workload.kind == "DaemonSet" and not in_detail:  # a pod on every node, and no say in the verdict
            continue
        pods = sim.workloads.pods(workload)
        if pods and pods[0].is_mirror and _runs_elsewhere(sim.cluster, pods[0]):
            continue
        after = sum(map(serves, pods))
        before = after - readiness.now
        wanted = len(pods) + unreplaced[workload]
        if workload in sim.loop.running:  # a rollout's surge is not wanted for good
            wanted = min(wanted, sim.workloads.replicas(workload))
        if sim.workloads.custom.of(workload):
            after = sum(map(serves, in_whole_groups(sim, pods)))
        entry = Availability(workload.key, workload.kind, before, min(after, before + readiness.lowest), after, wanted)
        add_times(entry, readiness, history.seconds, in_detail)
        ranked.append((share_kept(entry), after > 0, readiness.lowest_at, workload, entry))
    return [each[-1] for each in sorted(ranked, key=lambda each: each[:-1])]


def _static_name(pod: Pod) -> str:
    return pod.key.removesuffix(f"-{pod.node}")


@cached_on()
def _static_pods(cluster: Cluster) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for pod in cluster.snapshot.pods:
        if pod.is_mirror:
            found.setdefault(_static_name(pod), []).append(pod.key)
    return found


def _runs_elsewhere(cluster: Cluster, static: Pod) -> bool:
    """A node's own kube-proxy rightly goes with it; the only etcd does not."""
    alike = _static_pods(cluster).get(_static_name(static), [])
    return len(alike) >= max(2, len(cluster.snapshot.objects.get("Node", ()))) or any(
        serves(cluster.pods.get(key)) for key in alike
    )


def share_kept(each: Availability) -> float:
    """In percent. Replicas given up on purpose are no loss, and a DaemonSet rightly goes with its nodes."""
    base = min(each.before, each.wanted)
    return 100.0 if not base or each.kind == "DaemonSet" else min(100.0, round(100 * each.lowest / base, 2))


def _rollouts(sim: Simulation, history: History, messages: dict[str, str]) -> list[RolloutState]:
    states = []
    # A pod that had started and was evicted later is no fault of its rollout.
    knocked_out = {each.replacement.serial for each in history.evictions if each.replacement}
    for workload, rolled in history.rolled.items():
        old, new = split_by_revision(sim.workloads.pods(workload), rolled.revision)
        waiting = [pod for pod in new + old if not pod.ready]
        stalled = workload in sim.loop.running or any(not pod.node and pod.serial not in knocked_out for pod in new)
        reason = ""
        if stalled and waiting:
            reason = messages.get(waiting[0].key) or f"{waiting[0].key} on {waiting[0].node} is not ready"
        states.append(
            RolloutState(
                workload.key, workload.kind, rolled.strategy, sim.workloads.replicas(workload),
                sum(pod.ready for pod in new), len(old), stalled, reason, list(rolled.carried_over),
                waiting[0].key if reason else "", _misses_deadline(sim, workload),
            )
        )  # fmt: skip
    return states


def _misses_deadline(sim: Simulation, workload: WorkloadId) -> bool:
    timings, deadline = sim.clock.timings, progress_deadline(sim, workload)
    return 0 < deadline < timings.start_of(workload).likely + timings.min_ready_of(workload).likely


def _placements(sim: Simulation, history: History) -> list[Placement]:
    """Where the pods that the run placed are at its end."""
    nodes: dict[WorkloadId, list[str]] = {}
    for pod in history.bindings:
        now = sim.cluster.pods.get(pod.key)
        if now and now.node and now.serial == pod.serial and not pod.is_mirror:
            nodes.setdefault(sim.workloads.of(pod), []).append(pod.node)
    return [Placement(each.key, each.kind, dict(Counter(sorted(names)))) for each, names in sorted(nodes.items())]


def _summary(result: RunResult, history: History, baseline: Baseline) -> Summary:
    summary = Summary(
        placed=sum(not (pod.is_daemon or pod.is_mirror) for pod in history.bindings),
        evicted=len(result.evictions),
        rescheduled=sum(each.rescheduled for each in result.evictions),
        nodes_added=len(history.added),
        nodes_removed=len(history.removed),
        cost_before=baseline.cost,
        cost_after=baseline.cost_now() if history.added or history.removed else baseline.cost,
        cost_change=baseline.cost_change(history),
        on_new_nodes=sum(each.rescheduled and each.to in history.new_nodes for each in result.evictions),
    )
    return with_troubles_counted(summary, result)


def with_troubles_counted(summary: Summary, result: RunResult) -> Summary:
    known = [each for each in result.availability if not each.unknown]
    return replace(
        summary,
        pending=len(result.pending),
        pending_before=sum(each.pending_before for each in result.pending),
        blocked=len(result.blocked),
        lost=sum(each.what == "pod" for each in result.lost),
        workloads_down=sum(not each.after and not share_kept(each) for each in known),
        lowest_availability=min(map(share_kept, known), default=100.0),
    )
