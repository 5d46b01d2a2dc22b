"""`kubectl apply` of workloads, and what their controllers make of it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from msgspec.structs import replace

from simulator.controllers.queues.kueue import kueue_of
from simulator.controllers.queues.webhooks import default_parts, pass_webhooks
from simulator.controllers.workloads.groups import FollowerRollout, LeaderRollout
from simulator.controllers.workloads.operators import note_operator
from simulator.controllers.workloads.rollouts import (
    DaemonRollout,
    ReplicaRollout,
    Rolled,
    Rollout,
    StatefulRollout,
    split_by_revision,
)
from simulator.controllers.workloads.staged import StagedRollout, StageOptions, keep_from_old_pods
from simulator.controllers.workloads.templates import (
    inject,
    next_ordinal,
    pod_from,
    spec_of,
    stateful_blueprint,
)
from simulator.engine.blueprints import blueprint, name_suffix
from simulator.engine.revisions import REVISION
from simulator.engine.simulation import Simulation
from simulator.engine.workloads import WORKLOAD_KINDS
from simulator.errors import InputError
from simulator.kube.decode import convert, describe, from_document
from simulator.kube.kinds import KINDS, is_kept, kept_as
from simulator.kube.meta import Document, cloned
from simulator.kube.pod import Pod
from simulator.kube.workloads import BaseSpec, Job, Strategy, WorkloadId, WorkloadSpec, id_of
from simulator.operations.apply_objects import apply_setting
from simulator.operations.custom_workloads import store_resources
from simulator.operations.hooks import is_hook
from simulator.operations.workload_objects import store_workload


def with_namespace(document: Document, namespace: str) -> Document:
    """The namespace is filled in where it is missing. The rest is shared with the original."""
    kind = kept_as(document["kind"], version := document.get("apiVersion", ""))
    if (not is_kept(kind, version) or KINDS[kind].type.namespaced) and not document["metadata"].get("namespace"):
        return document | {"metadata": document["metadata"] | {"namespace": namespace}}
    return document


def in_namespace(manifests: Iterable[Document], namespace: str) -> list[Document]:
    """Copies, with the namespace filled in where it is missing."""
    return cloned([with_namespace(each, namespace) for each in manifests])


def makes_pods(document: Document) -> bool:
    return document["kind"] in ("Pod", *WORKLOAD_KINDS) and is_kept(document["kind"], document.get("apiVersion", ""))


def is_declared(sim: Simulation, document: Document) -> bool:
    """A scenario that was stored before its kind was declared has only its name."""
    return "spec" in document and bool(sim.workloads.custom.kinds.of(document["kind"], document.get("apiVersion", "")))


def apply_settings(sim: Simulation, manifests: list[Document]) -> list[Document]:
    """Apply everything that makes no pods, so that it is in force for them. Returns the workloads still to apply."""
    for document in sorted(manifests, key=lambda each: each["kind"] == "PersistentVolumeClaim"):
        if not (makes_pods(document) or is_declared(sim, document)):
            apply_setting(sim, document)
    for document in manifests if kueue_of(sim) else ():
        if makes_pods(document) or is_declared(sim, document):
            pass_webhooks(sim, document, is_made_anew=is_hook(document))
    workloads = [document for document in manifests if makes_pods(document)]
    parts = store_resources(sim, [each for each in manifests if is_declared(sim, each)], workloads)
    if kueue_of(sim):
        default_parts(sim, parts)
    return workloads + parts


def apply_workload(sim: Simulation, document: Document, copied: bool = False) -> None:
    """`copied`: the manifest was rebuilt from what runs, so its pods have been admitted before."""
    workload = id_of(document)
    if not copied and sim.cluster.knows("Namespace") and not sim.cluster.find("Namespace", workload.namespace):
        sim.notes.assume(
            f"Namespace {workload.namespace} does not exist, so it is created first, with no quota or limits."
        )
        sim.cluster.put(from_document({"kind": "Namespace", "metadata": {"name": workload.namespace}}))
    if workload.kind == "Pod":
        if existing := sim.cluster.pods.get(workload.key):
            sim.pods.delete(existing)
        sim.pods.create(blueprint(sim.cluster, document, copied), workload.name)
        return
    note_operator(sim, workload)
    old, written_as = sim.workloads.pods(workload), "" if copied else document.get("apiVersion", "")
    rollout, carried = new_revision(sim, document, copied)
    sim.pods.ensure_room(rollout.replicas - len(old))
    if workload.kind in WORKLOAD_KINDS or sim.workloads.custom.pod_set(workload):
        sim.workloads.keep_sample(workload, None)
    if written_as not in ("", current := document.get("apiVersion")):
        sim.notes.assume(f"{written_as} {workload.kind}s, which current clusters refuse, are read as {current}.")
    if document["spec"].get("paused"):
        sim.notes.assume("A paused Deployment is rolled out as if it had been resumed.")
    if old and rollout.strategy.type == "OnDelete" and workload.kind not in WORKLOAD_KINDS:
        sim.notes.assume(
            f"The operator of {workload} leaves running pods as they are, so only new ones have the change."
        )
    if old:
        sim.cluster.note(Rolled(workload, rollout.revision, rollout.way, len(old), tuple(carried)))
    if old and not copied and rollout.strategy.type != "OnDelete":
        sim.notes.assume("A workload that is applied always rolls, since a snapshot cannot show that nothing changed.")
    if is_done := rollout.step(sim):
        sim.loop.stop(workload)
    else:
        sim.loop.start(workload, rollout)
    is_unstarted = is_done and not split_by_revision(sim.workloads.pods(workload), rollout.revision)[1]
    if is_done:
        sim.revisions.forget(workload)
    sim.workloads.keep_unstarted(
        workload, rollout.blueprint if is_unstarted and isinstance(rollout, ReplicaRollout) else None
    )


def new_revision(sim: Simulation, document: Document, copied: bool = False) -> tuple[Rollout, list[str]]:
    """Store the workload, but make no pod yet. Returns its rollout, and the injected containers carried over."""
    cluster, workload = sim.cluster, id_of(document)
    revision = name_suffix(cluster.next_serial()) + name_suffix(len(workload.name))
    template = cloned(spec_of(document)["template"])
    if carried := inject(sim.workloads, cluster, workload, template):
        sim.notes.assume("Containers that live pods have and their template lacks are injected into the new pods too.")
    template.setdefault("metadata", {}).setdefault("annotations", {})[REVISION] = revision
    is_stateful, pod_set = sim.workloads.is_stateful(workload), sim.workloads.custom.pod_set(workload)
    common = (workload, revision, _replicas(sim, workload, document), _strategy(document, is_stateful))
    pod = pod_from(template, workload.namespace, *store_workload(sim, document, revision, common[2], copied))
    if is_stateful:
        return _stateful_rollout(sim, StatefulRollout(*common, document, pod, copied)), carried
    if pod_set and (way := pod_set.rollout[0].type) in ("BlueGreen", "Canary"):
        options = convert(pod_set.rollout[1], StageOptions, str(workload))
        keep_from_old_pods(pod, options, pod_set.declared.revision_label, sim.workloads.pods(workload))
        return StagedRollout(*common, blueprint(cluster, pod, copied), way == "BlueGreen", options), carried
    kind = DaemonRollout if workload.kind == "DaemonSet" else ReplicaRollout
    return kind(*common, blueprint(cluster, pod, copied)), carried


def _stateful_rollout(sim: Simulation, plain: StatefulRollout) -> StatefulRollout:
    resource = sim.workloads.custom.of(plain.workload)
    if plain.copied or not (resource and resource.has_leaders and (pod_set := resource.pod_sets.get(plain.workload))):
        return plain
    if not pod_set.mapping.has_leader:
        return LeaderRollout(**vars(plain), wanted=plain.replicas)
    leaders = sim.loop.running.get(resource.workloads[0])
    is_held = isinstance(leaders, LeaderRollout) and pod_set.index < leaders.strategy.rolling_update.partition
    follower = FollowerRollout(**vars(plain), leader=f"{resource.workloads[0].key}-{pod_set.index}")
    return dataclasses.replace(follower, strategy=Strategy("OnDelete" if is_held else "RollingUpdate"))


def first_pod(sim: Simulation, document: Document) -> Pod:
    """One more pod of the manifest, pending, beside any that run. Call it in a fork."""
    cluster, name = sim.cluster, id_of(document).name
    if document["kind"] == "Pod":
        if existing := cluster.pods.get(id_of(document).key):
            sim.pods.delete(existing)
        pod = sim.pods.create(blueprint(cluster, document), name, in_turn=False)
        return replace(pod, nominated=document.get("status", {}).get("nominatedNodeName", ""))
    rollout, _ = new_revision(sim, document)
    if isinstance(rollout, StatefulRollout):
        number = next_ordinal(cluster, document)
        return sim.pods.create(*stateful_blueprint(cluster, document, rollout.pod, number, False), in_turn=False)
    assert isinstance(rollout, ReplicaRollout | DaemonRollout)
    return sim.pods.create(rollout.blueprint, in_turn=False)


def _replicas(sim: Simulation, workload: WorkloadId, document: Document) -> int:
    spec = spec_of(document)
    if workload.kind in ("Job", "CronJob"):
        sim.notes.assume("A Job or CronJob runs as many pods at once as it may, and they do not finish.")
        return 0 if document["spec"].get("suspend") else Job(spec=convert(spec, WorkloadSpec)).replicas
    if workload.kind == "DaemonSet":
        return 0
    between = sim.workloads.autoscaled_between(workload)
    if "replicas" in spec:
        replicas = int(spec["replicas"])
    elif sim.workloads.object(workload) or sim.workloads.sample(workload):
        replicas = sim.workloads.replicas(workload)
    else:
        replicas = max(1, between.least if between else 1)
    if between is None or sim.workloads.custom.pod_set(workload) or between.raised(replicas) == replicas:
        return replicas
    sim.notes.assume(
        f"The {between.autoscaler} of {workload} raises it from {replicas} to its minimum of {between.least} at once."
    )
    return between.least


def _strategy(document: Document, is_stateful: bool) -> Strategy:
    spec, kind = convert(spec_of(document), BaseSpec), document["kind"]
    if kind in ("Job", "CronJob"):
        return Strategy("Recreate")
    field, strategy = (
        ("updateStrategy", spec.update_strategy) if is_stateful or kind == "DaemonSet" else ("strategy", spec.strategy)
    )
    allowed = ("RollingUpdate", "Recreate" if field == "strategy" else "OnDelete")
    if strategy.type not in allowed and kind in WORKLOAD_KINDS:
        raise InputError(
            f"a {kind} has no strategy {strategy.type}",
            subject=describe(document), field=f"spec.{field}.type", fix=f"Write {' or '.join(allowed)}.",
        )  # fmt: skip
    rolling = strategy.rolling_update
    no_surge = rolling.max_surge in (0, "0%") or (kind == "DaemonSet" and rolling.max_surge is None)
    if strategy.type == "RollingUpdate" and no_surge and rolling.max_unavailable in (0, "0%"):
        raise InputError(
            "maxSurge and maxUnavailable are both 0, so no pod could ever be replaced",
            subject=describe(document), field=f"spec.{field}.rollingUpdate", fix="Raise one of them.",
        )  # fmt: skip
    return strategy
