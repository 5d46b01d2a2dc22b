from __future__ import annotations

import re
from typing import Annotated, Any, Self

from msgspec.structs import replace

from simulator.controllers.workloads.pinning import home_of
from simulator.controllers.workloads.rollouts import Rollout
from simulator.engine.notes import Evicted
from simulator.engine.simulation import Simulation
from simulator.errors import InputError, within
from simulator.ingest import clean_manifests, parse_manifests
from simulator.kube.decode import describe
from simulator.kube.meta import Document
from simulator.kube.strict import about
from simulator.kube.workloads import WorkloadId
from simulator.nodegroups.node_pools import POOL_KINDS
from simulator.operations.apply import makes_pods, with_namespace
from simulator.operations.patch_spec import with_lasting_patches
from simulator.operations.release import AppliedWorkload, apply_release
from simulator.records import Record
from simulator.scenario.result import StepResult, plain
from simulator.scenario.step import Context, Step
from simulator.tables import Cell, ColumnKind, table
from simulator.words import counted, listed


def is_file_name(part: object) -> bool:
    """The text of a manifest has more than one line, or begins with a bracket."""
    return isinstance(part, str) and re.fullmatch(r"[^\s{\[#](?!.*: ).*", part) is not None


def cleaned(manifests: list[Any] | str) -> list[Document]:
    """Objects, or the text of a manifest file, or a list of both."""
    with within(field="manifests"):
        parts = [manifests] if isinstance(manifests, str) else manifests
        for path in filter(is_file_name, parts):
            fix = "Give the text of the manifests. Only the command line reads the files that a scenario names."
            raise InputError(f"{path!r} is not a manifest", fix=fix)
        parsed = [parse_manifests(part.encode(), "") if isinstance(part, str) else [part] for part in parts]
        found = clean_manifests([each for objects in parsed for each in objects])
        if manifests and not found:  # a step would take that for no manifests, and so for all it selects
            raise InputError("holds no Kubernetes objects", fix="Give what you would give kubectl apply -f.")
        return found


class Applied(Record):
    workloads: list[str]


class Apply(Step):
    """Applies manifests as kubectl would, with Helm's and Argo CD's hooks in their turn. A workload that exists is
    replaced by its rollout strategy."""

    key, title = "apply", "Apply manifests"

    manifests: Annotated[list[Any] | str, about("Objects, or the text of a rendered manifest file.", "manifests")]
    namespace: Annotated[str, about("For objects that name none.", "namespace", min_length=1)] = "default"

    def prepared(self) -> Self:
        return replace(self, manifests=cleaned(self.manifests))

    def run(self, context: Context) -> StepResult:
        sim = context.sim
        assert not isinstance(self.manifests, str)
        start = len(sim.cluster.log)
        with within(field="manifests"):
            waiting = apply_release(
                sim, [with_lasting_patches(sim, with_namespace(each, self.namespace)) for each in self.manifests]
            )
        applied = {each.workload: each for each in sim.cluster.log[start:] if isinstance(each, AppliedWorkload)}
        if applied:
            sim.notes.assume("Admission webhooks change new pods no more than the live pods show.")
        lasting = [each for each in applied.values() if not each.ends]
        daemon_sets = [each for each in applied if each.kind == "DaemonSet"]
        columns: dict[str, ColumnKind] = {"Workload": "workload", "Kind": "text", "Change": "text"}
        columns |= dict.fromkeys(("Pods before", "On a node", "Pending"), "number")
        said = [
            self._said(lasting),
            f"Started {counted(hooks, 'hook')}." if (hooks := len(applied) - len(lasting)) else "",
        ]
        said += [f"The rest waits for {waiting.waits_for(sim)[0]}."] if waiting and waiting.unapplied else []
        return StepResult(
            " ".join(filter(None, said)),
            data=plain(Applied([each.workload.key for each in lasting])),
            headline=" ".join(_coverage(sim, each, start) for each in daemon_sets[:2]),
            tables=[table("Workloads applied", columns, [_row(sim, each) for each in applied.values()])],
        )

    def _said(self, workloads: list[AppliedWorkload]) -> str:
        assert not isinstance(self.manifests, str)
        replaced = sum(bool(each.pods_before) for each in workloads)
        named = [
            describe(each)
            for each in self.manifests
            if each["kind"] in POOL_KINDS or not (workloads or makes_pods(each))
        ]
        counts = f"Applied {counted(len(workloads), 'workload')}: {len(workloads) - replaced} new, {replaced} replaced."
        return " ".join(filter(None, (counts if workloads else "", f"Applied {listed(named)}." if named else "")))


def _row(sim: Simulation, applied: AppliedWorkload) -> list[Cell]:
    workload, pods = applied.workload, sim.workloads.pods(applied.workload)
    change = (
        "suspended"
        if applied.is_suspended
        else "hook"
        if applied.ends
        else "replaced"
        if applied.pods_before
        else "new"
    )
    pending = sum(not pod.node for pod in pods)
    return [workload.key, workload.kind, change, applied.pods_before, len(pods) - pending, pending]


def _coverage(sim: Simulation, daemon_set: WorkloadId, start: int) -> str:
    """How a DaemonSet fares, by nodes: where it runs, and where only by pushing others out."""
    pods, nodes = sim.workloads.pods(daemon_set), sim.cluster.nodes
    if not (homes := {home for pod in pods if (home := home_of(pod)) in nodes and not nodes[home].is_down}):
        return f"DaemonSet {daemon_set.key} selects no node, so it runs nowhere."
    rollout = sim.loop.running.get(daemon_set)
    current = list(rollout.pods(sim).new.values()) if isinstance(rollout, Rollout) else pods
    running = homes & {pod.node for pod in current}
    text = f"DaemonSet {daemon_set.key} runs on {len(running):,} of {counted(len(homes), 'node')}"
    keys = {pod.key for pod in pods}
    if victims := [each.pod for each in sim.cluster.log[start:] if isinstance(each, Evicted) and each.by in keys]:
        text += f", on {len({pod.node for pod in victims}):,} of them by preempting {counted(len(victims), 'pod')}"
    return f"{text}."
