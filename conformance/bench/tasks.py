"""The timed tasks. To add one, write a function here under `@task`; its name is the task's."""

from __future__ import annotations

import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from conformance.bench import devices, karpenter
from conformance.bench.large_cluster import POOLS, release, template, workload
from conformance.bench.pages import time_check, time_pages
from conformance.bench.subject import Subject, Timed, timed
from conformance.objects import GROUP, HOST, ZONE, ZONES, scenario
from conformance.product import ProductError
from simulator.kube.meta import Document

Figures = dict[str, float]
"""By a name that gives the unit."""
Task = Callable[[Subject], Figures]
TASKS: dict[str, Task] = {}

_BOUNDS = {"useDeviationThresholds": True, "thresholds": {"cpu": 5}, "targetThresholds": {"cpu": 5}}
_PLUGINS = [{"name": "DefaultEvictor", "args": {"nodeFit": True}}, {"name": "LowNodeUtilization", "args": _BOUNDS}]
LOW_NODE_UTILIZATION = {
    "profiles": [{"pluginConfig": _PLUGINS, "plugins": {"balance": {"enabled": ["LowNodeUtilization"]}}}]
}
_JSON_LOADS = """
import json, pathlib, sys, time
start = time.perf_counter()
json.loads(pathlib.Path(sys.argv[1]).read_bytes())
print(time.perf_counter() - start)
"""
_STORE = """
import pathlib, sys
from simulator.ingest import load_snapshot, write_snapshot
with open(sys.argv[2], "wb") as file:
    write_snapshot(load_snapshot([pathlib.Path(sys.argv[1])]), file)
"""


def task(function: Task) -> Task:
    TASKS[function.__name__.replace("_", "-")] = function
    return function


def costs(run: Timed) -> Figures:
    """The product's own timings, where it gives them, and the whole process's."""
    own = {f"{phase} s": seconds for phase, seconds in run.answer.get("seconds", {}).items()}
    return own | {"process s": run.wall_seconds, "process CPU s": run.cpu_seconds, "peak MiB": run.peak_mib}


@task
def schedule(subject: Subject) -> Figures:
    """The middle one of three processes, since a fifth of a second is easily disturbed."""
    runs = [timed("run", snapshot=subject.snapshot, scenario=subject.scenario) for _ in range(3)]
    run = sorted(runs, key=lambda each: each.answer["seconds"]["simulate"])[1]
    placed, pending = run.answer["summary"]["placed"], run.answer["summary"]["pending"]
    if subject.must_place not in (None, placed):
        raise ProductError(f"placed {placed} pods, though all {subject.must_place} fit")
    rate = placed / max(run.answer["seconds"]["simulate"], 1e-3)
    return {"placed": placed, "pending": pending, "pods/s": rate} | costs(run)


@task
def schedule_claims(subject: Subject) -> Figures:
    """The same pods, each with a claim, once every node has eight devices."""
    with tempfile.TemporaryDirectory() as folder:
        return schedule(devices.with_claims(subject, Path(folder)))


@task
def load(subject: Subject) -> Figures:
    figures = costs(timed("run", snapshot=subject.snapshot, scenario=scenario()))
    plain = subprocess.run([sys.executable, "-c", _JSON_LOADS, subject.snapshot], capture_output=True, text=True)
    if plain.returncode == 0:  # a folder, an archive or YAML has no such yardstick
        figures |= {"json.loads s": float(plain.stdout), "file MiB": subject.snapshot.stat().st_size / 2**20}
    return figures


@task
def reopen(subject: Subject) -> Figures:
    """The snapshot as the server stores it."""
    with tempfile.TemporaryDirectory() as folder:
        stored = Path(folder, "snapshot.zst")
        done = subprocess.run([sys.executable, "-c", _STORE, subject.snapshot, stored], capture_output=True, text=True)
        if done.returncode:
            raise ProductError(f"could not store the snapshot: {done.stderr.strip()[-300:]}")
        return costs(timed("run", snapshot=stored, scenario=scenario())) | {"file MiB": stored.stat().st_size / 2**20}


def _deployment(replicas: int) -> Document:
    pod = template(random.Random(0), "bench", "plain")
    pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "2", "memory": "4Gi"}}
    pod["spec"]["topologySpreadConstraints"] = [
        {
            "maxSkew": 1,
            "topologyKey": ZONE,
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": {"app": "bench"}},
        }
    ]
    return workload("Deployment", "bench", "default", pod, replicas)


@task
def capacity(subject: Subject) -> Figures:
    run = timed("capacity", snapshot=subject.snapshot, manifest=_deployment(1))
    return {"replicas": run.answer["workloads"][0]["replicas"]} | costs(run)


@task
def scale_up(subject: Subject) -> Figures:
    """A thousand more pods than there is room for."""
    steps: list[Document] = [
        {"apply": {"manifests": [_deployment(int(capacity(subject)["replicas"]) + 1000)]}},
        {"scaleUp": {}},
    ]
    run = timed("run", snapshot=subject.snapshot, scenario=scenario(*steps))
    return {"nodes added": run.answer["summary"]["nodesAdded"], "pending": run.answer["summary"]["pending"]} | costs(
        run
    )


@task
def optimize(subject: Subject) -> Figures:
    """Twenty types of the built-in price table; on a generated cluster, also against least-waste."""
    families, sizes = ("m6i", "c6i", "r6i", "m6a", "c6a"), ("xlarge", "2xlarge", "4xlarge", "8xlarge")
    kinds = [f"{family}.{size}" for family in families for size in sizes]
    step = {"optimize": {"candidates": kinds}}
    run = timed("run", snapshot=subject.snapshot, scenario=scenario(step))
    found = run.answer["steps"][0]["data"]
    if found["gapPercent"] is None:
        raise ProductError(run.answer["steps"][0]["problem"])
    figures = {"nodes": found["best"]["nodes"], "above lower bound %": found["gapPercent"]} | costs(run)
    if subject.must_place is None:
        return figures
    # Every type tried means packing every pod once more. These pods ask for about 3.5 GiB a core, so the c and r
    # families waste far more than m; and of two types of one size, least-waste takes the cheaper or the one in use.
    grown = _least_waste(subject, [kind for kind in kinds if kind.startswith("m6a") or kind == POOLS["general"][2]])
    ours, theirs = found["best"]["cost"], grown.answer["summary"]["costAfter"]
    if ours > theirs:
        raise ProductError(f"the best mix costs {ours} an hour, and least-waste's fleet only {theirs}")
    return figures | {"$/h": ours, "least-waste $/h": theirs, "least-waste CPU s": grown.cpu_seconds}


def _least_waste(subject: Subject, kinds: list[str]) -> Timed:
    """Regrows the cluster from nothing. The tainted pool has a step of its own, or its rounds would repeat the rest."""
    tainted = {
        "labels": {GROUP: "memory"},
        "taints": [{"key": "dedicated", "value": "memory", "effect": "NoSchedule"}],
    }
    groups: list[Document] = []
    steps: list[Document] = [{"removeNodes": {"selector": HOST}}]
    for pool, marks in (("open", {}), ("tainted", tainted)):
        own = [{"name": f"{pool}-{kind}", "instanceType": kind, "zones": ZONES, "max": 5000} | marks for kind in kinds]
        groups += own
        steps.append({"scaleUp": {"expander": "least-waste", "groups": [each["name"] for each in own]}})
    run = timed("run", snapshot=subject.snapshot, scenario=scenario(*steps, nodeGroups=groups))
    if pending := run.answer["summary"]["pending"]:
        raise ProductError(f"least-waste left {pending} pods pending, so its cost cannot be compared")
    return run


@task
def scale_up_mixed(subject: Subject) -> Figures:
    """10,000 pods of 500 workloads, with spread and affinity, that select a label which only new nodes have."""
    fresh = {"bench/fresh": "yes"}
    groups = [{"name": name, "labels": fresh, "max": 5000, "optional": True} for name in POOLS]
    return _grown_for_new_pods(subject, fresh, nodeGroups=groups)


def _grown_for_new_pods(subject: Subject, fresh: dict[str, str], **spec: object) -> Figures:
    manifests = release(5000)
    for pod in (each["spec"]["template"]["spec"] for each in manifests):
        pod["nodeSelector"] = pod.get("nodeSelector", {}) | fresh
    steps: list[Document] = [{"apply": {"manifests": manifests}}, {"scaleUp": {}}]
    run = timed("run", snapshot=subject.snapshot, scenario=scenario(*steps, **spec))
    summary = run.answer["summary"]
    return {"nodes added": summary["nodesAdded"], "pending": summary["pending"]} | costs(run)


@task
def karpenter_provision(subject: Subject) -> Figures:
    """The pods of scale-up-mixed, for NodePools that choose among 800 types in three zones, spot or on demand."""
    fresh = {"bench/fresh": "yes"}
    pools, prices = karpenter.node_pools(["spot", "on-demand"], fresh, "new-"), {"csv": karpenter.price_list()}
    return _grown_for_new_pods(subject, fresh, nodePools=pools, prices=prices)


@task
def karpenter_consolidate(subject: Subject) -> Figures:
    """Each group is a NodePool, and every workload has just lost a third of its replicas."""
    steps: list[Document] = [{"scale": {"kind": "ReplicaSet", "factor": 0.66}}, {"scaleDown": {}}]
    pools, prices = karpenter.node_pools(["on-demand"], {}), {"csv": karpenter.price_list()}
    run = timed("run", snapshot=subject.snapshot, scenario=scenario(*steps, nodePools=pools, prices=prices))
    summary, commands = run.answer["summary"], len(run.answer["steps"][1]["data"]["commands"])
    figures = {"nodes removed": summary["nodesRemoved"], "nodes added": summary["nodesAdded"], "commands": commands}
    return figures | {"evicted": summary["evicted"], "pending": summary["pending"]} | costs(run)


@task
def scale_down_deep(subject: Subject) -> Figures:
    """At a threshold that makes most nodes candidates."""
    return _scale_down(subject, 0.8)


@task
def scale_down(subject: Subject) -> Figures:
    return _scale_down(subject, 0.5)


def _scale_down(subject: Subject, threshold: float) -> Figures:
    run = timed("run", snapshot=subject.snapshot, scenario=scenario({"scaleDown": {"utilizationThreshold": threshold}}))
    return {
        "nodes removed": run.answer["summary"]["nodesRemoved"],
        "evicted": run.answer["summary"]["evicted"],
    } | costs(run)


@task
def deschedule(subject: Subject) -> Figures:
    """Evens out CPU requests to within five points of the mean, with nodeFit."""
    run = timed("run", snapshot=subject.snapshot, scenario=scenario({"deschedule": {"policy": LOW_NODE_UTILIZATION}}))
    return {"evicted": run.answer["summary"]["evicted"]} | costs(run)


@task
def upgrade(subject: Subject) -> Figures:
    """Every node, a twentieth of them in each wave."""
    step = {"selector": "kubernetes.io/hostname", "maxSurge": "5%", "stopOnPending": False}
    run = timed("run", snapshot=subject.snapshot, scenario=scenario({"upgrade": step}))
    data = run.answer["steps"][0]["data"]
    return {"nodes upgraded": data["upgraded"], "moves": data["moves"]} | costs(run)


@task
def sweep(subject: Subject) -> Figures:
    """Losing each node in turn."""
    run = timed("run", snapshot=subject.snapshot, scenario=scenario({"fail": {}}, sweep={"each": "node"}))
    variants = run.answer["sweep"]["variants"]
    moved = sum(each["summary"]["rescheduled"] for each in variants)
    rate = moved / max(run.answer["seconds"]["simulate"], 1e-3)
    return {"variants": len(variants), "rescheduled": moved, "pods/s": rate} | costs(run)


@task
def check_on_server(subject: Subject) -> Figures:
    """A release of ten workloads, against a cluster that a server has stored."""
    return time_check(subject.snapshot, release(100))


@task
def pages(subject: Subject) -> Figures:
    return time_pages(subject.snapshot)
