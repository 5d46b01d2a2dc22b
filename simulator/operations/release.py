"""Applying a whole release, stage by stage. One that waits for a pod goes on when a later step makes room for it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from simulator.cluster.log import Note
from simulator.controllers.workloads.groups import LeaderRollout
from simulator.engine.loop import Controller, Next, Phase
from simulator.engine.notes import Rejected
from simulator.engine.simulation import Simulation
from simulator.engine.workloads import scale_target
from simulator.kube.meta import Document, cloned
from simulator.kube.paths import value_at
from simulator.kube.validation import faults_in, unserved_kind
from simulator.kube.workloads import HorizontalPodAutoscaler, ScaledObject, WorkloadId, id_of
from simulator.operations.apply import apply_settings, apply_workload, is_declared, makes_pods
from simulator.operations.delete import delete_workload
from simulator.operations.hooks import Stage, is_hook, stages_in
from simulator.operations.scale import scale
from simulator.progress import pulse
from simulator.reasons import Reason

_AUTOSCALERS = ("HorizontalPodAutoscaler", "ScaledObject")


class AppliedWorkload(Note, frozen=True):
    workload: WorkloadId
    pods_before: int
    is_suspended: bool
    ends: bool


class Invalid(Reason, frozen=True):
    fault: str

    def __str__(self) -> str:
        return self.fault


@dataclass(frozen=True)
class Release(Controller):
    phase = Phase.OPERATE

    stages: tuple[Stage, ...]
    """From the one that is under way on."""
    workloads: tuple[WorkloadId, ...] | None = None
    """Of that one. None until it is applied."""

    def reconcile(self, sim: Simulation) -> Next | None:
        stage = self.stages[0]
        if self.workloads is None:
            return Next(replace(self, workloads=_apply(sim, stage)))
        if (sim.loop.is_busy and (self.stages[1:] or stage.ending)) or self.waits_for(sim):
            return Next(self)
        for workload in sorted(stage.ending):
            delete_workload(sim, workload)
        return Next(Release(self.stages[1:])) if self.stages[1:] else None

    def waits_for(self, sim: Simulation) -> list[WorkloadId]:
        stage = self.stages[0]
        return [
            each for each in self.workloads or () if (stage.waits or each in stage.ending) and not _is_up(sim, each)
        ]

    @property
    def unapplied(self) -> list[Document]:
        return [document for stage in self.stages[1:] for document in stage.documents]


@dataclass(frozen=True)
class _ScaleAfter(Controller):
    """Once one workload is up, it or another is scaled. `progressively`: a pod goes for each that is ready."""

    awaited: WorkloadId
    workload: WorkloadId
    replicas: int
    progressively: bool = False

    def reconcile(self, sim: Simulation) -> Next | None:
        resource = sim.workloads.custom.of(self.awaited)
        if all(_is_up(sim, each) for each in (resource.workloads if resource else ())):
            if resource and sim.workloads.object(self.workload):
                scale(sim, self.workload, self.replicas)
            return None
        unready = sum(not pod.ready for pod in sim.workloads.pods(self.awaited))
        if (
            self.progressively
            and unready < len(sim.workloads.pods(self.workload))
            and unready < sim.workloads.replicas(self.awaited)
        ):
            scale(sim, self.workload, unready)
        return Next(self)


def apply_release(sim: Simulation, manifests: list[Document]) -> Release | None:
    """Lets the simulation settle. Returns the release if it is left waiting. The manifests stay as they are."""
    for fault in (f for each in manifests for f in (*faults_in(each), *unserved_kind(each, sim.cluster.release))):
        sim.cluster.note(Rejected(Invalid(str(fault).removesuffix(f". {fault.fix}"))))
    ordinary = (id_of(each) for each in manifests if not is_hook(each) and (makes_pods(each) or is_declared(sim, each)))
    is_upgrade = any(
        sim.workloads.object(each) or sim.workloads.pods(each) or sim.workloads.custom.get(each) for each in ordinary
    )
    if any(map(is_hook, manifests)):
        verb = "upgrade" if is_upgrade else "install"
        sim.notes.assume(f"Hooks run as in an {verb}, and each ends once its pods have started. Tests do not run.")
    key = Release, sim.cluster.next_serial()
    if stages := tuple(stages_in(manifests, is_upgrade)):
        sim.loop.start(key, Release(stages, _apply(sim, stages[0])))
    sim.settle()
    return left if isinstance(left := sim.loop.running.get(key), Release) else None


def _is_up(sim: Simulation, workload: WorkloadId) -> bool:
    return workload not in sim.loop.running and all(pod.ready or not pod.serial for pod in sim.workloads.pods(workload))


def _apply(sim: Simulation, stage: Stage) -> tuple[WorkloadId, ...]:
    documents = apply_settings(sim, cloned(stage.documents))
    before = {workload: len(sim.workloads.pods(workload)) for workload in map(id_of, documents)}
    for document in documents:
        pulse()
        apply_workload(sim, document)
        is_suspended, workload = bool(document["spec"].get("suspend")), id_of(document)
        sim.cluster.note(AppliedWorkload(workload, before[workload], is_suspended, workload in stage.ending))
    for workload, had in before.items():
        _follow_up(sim, workload, had)
    _obey_autoscalers(sim, stage.documents)
    return tuple(before)


def _follow_up(sim: Simulation, workload: WorkloadId, had: int) -> None:
    """What an operator does beside the rollout itself."""
    rollout, resource = sim.loop.running.get(workload), sim.workloads.custom.of(workload)
    if isinstance(rollout, LeaderRollout) and rollout.surge:
        scale(sim, workload, rollout.wanted + rollout.surge)
        sim.loop.start((_ScaleAfter, workload), _ScaleAfter(workload, workload, rollout.wanted))
    if resource and (reference := resource.declared.reference) and (target := resource.refers_to) and not had:
        when = value_at(resource.document, reference.scale_down)
        if when in ("onsuccess", "progressively"):
            sim.loop.start((_ScaleAfter, workload), _ScaleAfter(workload, target, 0, when == "progressively"))


def _obey_autoscalers(sim: Simulation, documents: list[Document]) -> None:
    """One that is applied with a higher minimum acts at once, even if its workload is not applied."""
    autoscalers = (
        sim.cluster.find(each["kind"], id_of(each).key) for each in documents if each["kind"] in _AUTOSCALERS
    )
    for target in (
        scale_target(each) for each in autoscalers if isinstance(each, HorizontalPodAutoscaler | ScaledObject)
    ):
        resource = sim.workloads.custom.get(target)
        for workload in filter(sim.workloads.is_scalable, resource.workloads if resource else [target]):
            now = sim.workloads.replicas(workload) // sim.workloads.pods_per_replica(workload)
            between, exists = (
                sim.workloads.autoscaled_between(workload),
                resource or sim.workloads.object(workload) or now,
            )
            if exists and between and between.raised(now) > now:
                scale(sim, workload, between.raised(now))
