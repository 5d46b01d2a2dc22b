"""Random scheduler profiles."""

from __future__ import annotations

from conformance.generator.pods import POOLS, PodGenerator
from conformance.objects import GPU, HOST, ZONE, is_in
from simulator.kube.meta import Document

NAMES = ["second-scheduler", "third-scheduler", "fourth-scheduler"]
SCORERS = [
    "TaintToleration", "NodeAffinity", "PodTopologySpread", "InterPodAffinity", "NodeResourcesFit",
    "NodeResourcesBalancedAllocation", "ImageLocality",
]  # fmt: skip
FILTERS = [
    "NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodePorts", "VolumeRestrictions", "NodeVolumeLimits",
    "VolumeZone", "PodTopologySpread", "InterPodAffinity",
]  # fmt: skip


def random_profile(dice: PodGenerator, name: str) -> Document:
    arguments = {
        "NodeAffinity": _added_affinity(dice),
        "PodTopologySpread": _default_spread(dice),
        "NodeResourcesFit": _resources(dice),
        "NodeResourcesBalancedAllocation": {
            "resources": [{"name": n, "weight": 1} for n in ("cpu", "memory", dice.one([GPU, "ephemeral-storage"]))]
        },
        "InterPodAffinity": {
            "ignorePreferredTermsOfExistingPods": dice.chance(0.8),
            "hardPodAffinityWeight": dice.one([0, 1, 50]),
        },
    }
    config = [{"name": plugin, "args": args} for plugin, args in arguments.items() if dice.chance(0.55)]
    return {"schedulerName": name, "plugins": _plugins(dice), "pluginConfig": config}


def _plugins(dice: PodGenerator) -> Document:
    def weighted() -> list[Document]:  # an omitted weight becomes 1, not the plugin's default
        return [
            {"name": n, **({"weight": dice.r.randint(1, 9)} if dice.chance(0.8) else {})} for n in dice.some(SCORERS, 3)
        ]

    def named(names: list[str]) -> list[Document]:
        return [{"name": name} for name in dice.some(names)]

    plugins: Document = dice.one([
        {"multiPoint": {"enabled": weighted()}},
        {"multiPoint": {"disabled": named([*FILTERS, "ImageLocality", "DefaultPreemption"])}},
        {"multiPoint": {"enabled": weighted()}, "score": {"enabled": weighted()}},
        {"score": {"enabled": weighted(), "disabled": [{"name": "*"}]}},
        {"score": {"disabled": named(SCORERS)}, "filter": {"disabled": named(FILTERS)}},
        {"filter": {"enabled": named(FILTERS)}},  # moves them to the front, which changes the reasons given
    ])  # fmt: skip
    return plugins | ({"postFilter": {"disabled": [{"name": "DefaultPreemption"}]}} if dice.chance(0.1) else {})


def _added_affinity(dice: PodGenerator) -> Document:
    fence = {"nodeSelectorTerms": [{"matchExpressions": [is_in("pool", *dice.r.sample(POOLS, 2))]}]}
    liking = {
        "weight": dice.r.randint(1, 100),
        "preference": {"matchExpressions": [{"key": "rack", "operator": "Exists"}]},
    }
    parts = [
        ("requiredDuringSchedulingIgnoredDuringExecution", fence),
        ("preferredDuringSchedulingIgnoredDuringExecution", [liking]),
    ]
    return {"addedAffinity": dict(dice.some(parts))}


def _default_spread(dice: PodGenerator) -> Document:
    constraints = [
        {
            "maxSkew": dice.r.randint(1, 3),
            "topologyKey": key,
            "whenUnsatisfiable": dice.one(["DoNotSchedule", "ScheduleAnyway"]),
        }
        for key in dice.some([ZONE, HOST, "rack"])
    ]
    return {"defaultingType": "List", "defaultConstraints": constraints if dice.chance(0.85) else []}


def _resources(dice: PodGenerator) -> Document:
    ignored: Document = dice.one(
        [{"ignoredResources": [GPU, "hugepages-2Mi"]}, {"ignoredResourceGroups": ["nvidia.com"]}]
    )
    resources = [
        {"name": name, "weight": dice.r.randint(1, 4)}
        for name in dice.some(["cpu", "memory", "ephemeral-storage", GPU], 4)
    ]
    return ignored | {
        "scoringStrategy": {"type": dice.one(["MostAllocated", "LeastAllocated"]), "resources": resources}
    }
