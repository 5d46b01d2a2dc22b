"""Policies, and pods with a past."""

from datetime import UTC, datetime, timedelta

from simulator.controllers.descheduler.strategies import STRATEGIES
from tests.builders import a_node, run

NOW = datetime(2024, 5, 1, 12, tzinfo=UTC)
TAINTS = "RemovePodsViolatingNodeTaints"
RETIRING = [{"key": "retiring", "value": "soon", "effect": "NoSchedule"}]


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).isoformat()


def a_profile(strategy, evictor=None, **args):
    config = [{"name": "DefaultEvictor", "args": evictor or {}}, {"name": strategy, "args": args}]
    return {"name": strategy, "pluginConfig": config, "plugins": {STRATEGIES[strategy].point: {"enabled": [strategy]}}}


def a_policy(*profiles, **fields):
    return {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": list(profiles)} | fields


def deschedule(objects, strategy, evictor=None, policy=None, cycles=1, **args):
    whole = a_policy(a_profile(strategy, evictor, **args), **(policy or {}))
    return run(objects, {"deschedule": {"policy": whole, "cycles": cycles}})


def nodes_at_noon(*names):
    """Their age sets the snapshot's time."""
    nodes = [a_node(name) for name in names]
    for node in nodes:
        node["metadata"]["creationTimestamp"] = ago(0)
    return nodes


def with_past(objects, age=None, annotations=None, **status):
    for pod in (each for each in objects if each["kind"] == "Pod"):
        pod["status"] |= status | ({} if age is None else {"startTime": ago(age)})
        pod["metadata"] |= {"annotations": annotations or {}} | ({} if age is None else {"creationTimestamp": ago(age)})
    return objects


def evicted(result):
    return [each.pod.partition("/")[2] for each in result.evictions]


def spared(result):
    return {each["pod"].partition("/")[2]: each["reason"] for each in result.steps[0].data["spared"]}
