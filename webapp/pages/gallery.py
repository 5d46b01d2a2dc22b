"""The questions that a scenario can start from, filled in from the snapshot at hand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from django.http import QueryDict

from simulator.kube.meta import Document
from simulator.scenario.overview import Overview
from webapp.pages.common import scenario_of


@dataclass(frozen=True, slots=True)
class Hints:
    """What to fill in: from the link that was followed, or else a likely choice."""

    group: str
    node: str
    workload: str
    pending: str
    namespace: str


@dataclass(frozen=True, slots=True)
class Question:
    slug: str
    topic: str
    title: str
    blurb: str
    steps: Callable[[Hints], list[Document]]
    spec: Document = field(default_factory=dict)
    ready: bool = False
    """It makes sense with nothing changed, so it can be run from the gallery."""


def _given(**fields: object) -> Document:
    return {key: value for key, value in fields.items() if value not in ("", [""])}


_MAINTENANCE, _OUTAGES, _RELEASES, _COST = "Maintenance", "Outages", "Releases and load", "Capacity and cost"
_UP: Document = {"scaleUp": {}}
_NO_HARM = {"maxNewlyPending": 0, "maxBlocked": 0}
_ON_SPOT, _SPOT_TAINT = {"capacity": "spot"}, {"key": "capacity", "value": "spot", "effect": "NoSchedule"}
_BALANCE = {"thresholds": {"cpu": 30, "memory": 30}, "targetThresholds": {"cpu": 70, "memory": 70}}
_POLICY = {
    "apiVersion": "descheduler/v1alpha2",
    "kind": "DeschedulerPolicy",
    "profiles": [
        {
            "name": "default",
            "pluginConfig": [
                {"name": "DefaultEvictor", "args": {"nodeFit": True}},
                {"name": "LowNodeUtilization", "args": _BALANCE},
            ],
            "plugins": {"balance": {"enabled": ["LowNodeUtilization"]}},
        }
    ],
}

QUESTIONS = [
    Question(
        "drain", _MAINTENANCE, "Drain some nodes", "Where each pod lands, what blocks, and what is lost for good.",
        lambda h: [{"drain": _given(nodes=[h.node])}], {"expect": _NO_HARM},
    ),
    Question(
        "upgrade", _MAINTENANCE, "Upgrade a node pool", "Waves, peak nodes and moves, and the wave at which it sticks.",
        lambda h: [{"upgrade": _given(group=h.group, maxSurge=2)}], {"expect": _NO_HARM},
    ),
    Question(
        "deschedule", _MAINTENANCE, "Preview the descheduler", "What your policy evicts, and which pods bounce back.",
        lambda h: [{"deschedule": {"policy": _POLICY}}], ready=True,
    ),
    Question(
        "any-node", _OUTAGES, "Can we lose any one node?", "Loses each node in turn, and ranks them worst first.",
        lambda h: [{"fail": {}}], {"sweep": {"each": "node"}, "expect": {"maxNewlyPending": 0}}, ready=True,
    ),
    Question(
        "any-zone", _OUTAGES, "Lose a zone", "Tries every zone: what recovers, on how many new nodes, what is stuck.",
        lambda h: [{"fail": {}}, _UP], {"sweep": {"each": "zone"}, "expect": {"maxNewlyPending": 0}}, ready=True,
    ),
    Question(
        "fail", _OUTAGES, "Lose particular nodes", "Nodes by name, label, zone or group, or all spot capacity at once.",
        lambda h: [{"fail": _given(nodes=[h.node])}, _UP], {"expect": {"maxWorkloadsDown": 0}},
    ),
    Question(
        "release", _RELEASES, "Check a release", "Rolls rendered manifests over what runs, with surge and quota.",
        lambda h: [{"apply": {}}, _UP], {"expect": {"maxNewlyPending": 0, "maxStalledRollouts": 0}},
    ),
    Question(
        "peak", _RELEASES, "Survive the peak", "Every HPA at its maximum: nodes needed, limits hit and the cost.",
        lambda h: [{"scale": {"toHpaMax": True}}, _UP], {"expect": {"maxNewlyPending": 0}}, ready=True,
    ),
    Question(
        "growth", _RELEASES, "How far can we grow?", "Multiplies replicas in steps, to find where it stops fitting.",
        lambda h: [{"scale": _given(name=h.workload, factor=1.5)}, _UP],
        {"sweep": {"each": "value", "field": "steps[0].scale.factor", "values": [1.5, 2, 3, 4]}}, ready=True,
    ),
    Question(
        "agent", _RELEASES, "Roll out a new agent", "A DaemonSet on every node: where it fits and whom it preempts.",
        lambda h: [{"apply": {"namespace": "kube-system"}}, _UP], {"expect": {"maxNewlyPending": 0}},
    ),
    Question(
        "headroom", _COST, "Watch the headroom", "How many more replicas fit. Schedule it to see the trend.",
        lambda h: [{"capacity": _given(name=h.workload)}], ready=True,
    ),
    Question(
        "consolidate", _COST, "Which nodes can go?", "Whole nodes saved, and what holds each of the rest, in dollars.",
        lambda h: [{"scaleDown": {}}], ready=True,
    ),
    Question(
        "right-size", _COST, "Right-size requests", "Applies a CSV of recommendations, then removes the spare nodes.",
        lambda h: [{"patch": {"atOnce": True}}, _UP, {"scaleDown": {}}],
    ),
    Question(
        "instance-type", _COST, "Change the instance type", "Candidates side by side, and the cheapest mix of them.",
        lambda h: [{"optimize": _given(group=h.group)}],
    ),
    Question(
        "arm64", _COST, "Move to arm64", "Which workloads can move, which are pinned, and which images are unknown.",
        lambda h: [{"architecture": {}}],
    ),
    Question(
        "spot", _COST, "Move work to spot", "The saving from a new spot group, and what a full reclaim would do.",
        lambda h: [
            {"patch": _given(namespace=h.namespace, nodeSelector=_ON_SPOT, tolerations=[_SPOT_TAINT], atOnce=True)},
            _UP, {"scaleDown": {}}, {"fail": {"group": "spot"}},
        ],
        {"prices": {"spotDiscountPercent": 60}},
    ),
    Question(
        "fragmentation", _COST, "Make room for a large pod", "Stranded CPU and GPUs, and the fewest moves that help.",
        lambda h: [{"defragment": _given(pending=[h.pending])}], ready=True,
    ),
]  # fmt: skip


def _hints(query: QueryDict, found: Overview | None) -> Hints:
    asked = query.get("node", ""), query.get("workload", "")
    if found is None:
        return Hints("", *asked, "", "")
    group = Counter(node.group for node in found.nodes).most_common(1)
    members = {node.name for node in found.nodes if node.group == group[0][0]}
    tenants = Counter(
        w.key.partition("/")[0] for w in found.workloads if w.kind == "Deployment" for p in w.pods if p.node in members
    )
    waiting = [(pod.cpu, each.key) for each in found.workloads for pod in each.pods if not pod.node]
    return Hints(
        group[0][0] if group else "",
        *asked,
        max(waiting, default=(0, ""))[1],
        max(tenants, key=tenants.__getitem__, default=""),
    )


def _spot_twin(group: str, found: Overview | None) -> Document:
    """A spot group that suits the pods of this one: its type, and the labels that somebody gave it."""
    like = next((node for node in found.nodes if node.group == group), None) if found else None
    labels = {key: value for key, value in like.labels.items() if "/" not in key} if like else {}
    return _given(
        name="spot",
        instanceType=like.instance_type if like else "",
        spot=True,
        labels=labels | _ON_SPOT,
        taints=[_SPOT_TAINT],
    )


def starting_point(query: QueryDict, found: Overview | None) -> Document:
    question = next((each for each in QUESTIONS if each.slug == query.get("question")), None)
    if question is None:
        return scenario_of("My scenario", [])
    hints = _hints(query, found)
    groups = {"nodeGroups": [_spot_twin(hints.group, found)]} if question.slug == "spot" else {}
    return scenario_of(question.title, question.steps(hints), question.blurb, **question.spec, **groups)
