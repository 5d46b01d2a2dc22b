"""Node groups and prices that are kept for a cluster, or given in files, rather than written in the scenario."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from simulator.cluster import Cluster
from simulator.controllers.fleet import Fleet, GroupSpec, Prices
from simulator.controllers.fleet.node_pools import node_pools_in
from simulator.controllers.fleet.opencost import trimmed
from simulator.controllers.fleet.price_list import read_price_list
from simulator.controllers.fleet.prices import checked_prices
from simulator.controllers.fleet.specs import checked_groups
from simulator.errors import InputError
from simulator.ingest import read_documents, read_text
from simulator.kube.meta import Document
from simulator.kube.snapshot import Snapshot
from simulator.kube.strict import Strict, convert_strictly
from simulator.scenario.schema import Scenario

S = TypeVar("S", GroupSpec, Prices)
Groups = Sequence[GroupSpec | Document]


class FleetSettings(Strict):
    node_groups: tuple[GroupSpec, ...] = ()
    prices: Prices = Prices()


def parse_fleet_settings(node_groups: Groups = (), prices: Prices | Document | None = None) -> FleetSettings:
    """From structs, or from plain values as a scenario writes them. Raises InputError."""
    settings = convert_strictly({"nodeGroups": list(node_groups), "prices": prices}, FleetSettings)
    return FleetSettings(checked_groups(settings.node_groups), checked_prices(settings.prices))


def _over(own: S, fallback: S, unset: S) -> S:
    given: dict[str, Any] = {name: value for name, value in asdict(own).items() if value != getattr(unset, name)}
    return replace(fallback, **given)


def _group_over(own: GroupSpec, kept: GroupSpec) -> GroupSpec:
    """What was kept gives way where it contradicts the scenario: its bounds, and its price for another type."""
    if own.template or own.instance_type not in ("", kept.instance_type):
        kept = replace(kept, template={}, instance_type="", price_per_hour=None)
    merged = _over(own, kept, GroupSpec(""))
    if merged.min is not None and merged.max is not None and merged.min > merged.max:
        return replace(merged, min=merged.max) if own.min is None else replace(merged, max=merged.min)
    return merged


def with_cluster_defaults(
    scenario: Scenario, node_groups: Groups = (), prices: Prices | Document | None = None
) -> Scenario:
    """The scenario's own entries win, field by field."""
    kept, spec = parse_fleet_settings(node_groups, prices), scenario.spec
    others = {each.name: each for each in kept.node_groups}
    own = [_group_over(each, others.pop(each.name)) if each.name in others else each for each in spec.node_groups]
    groups = (*own, *(replace(each, optional=True) for each in others.values()))
    merged = _over(spec.prices, kept.prices, Prices())
    return replace(scenario, spec=replace(spec, node_groups=groups, prices=merged))


def read_prices(data: bytes, source: str) -> Prices:
    """A price list as CSV, or a saved OpenCost reply."""
    text = read_text(data, source)
    try:
        if text.lstrip().startswith(("{", "[")):
            return Prices(open_cost=trimmed(read_documents(data, source)))
        read_price_list(text)
    except InputError as error:
        raise error.within(source=source) from None
    return Prices(csv=text)


def with_prices(scenario: Scenario, data: bytes, source: str) -> Scenario:
    """The file takes the place of the scenario's own list; its discounts stay."""
    prices = _over(read_prices(data, source), scenario.spec.prices, Prices())
    return replace(scenario, spec=replace(scenario.spec, prices=prices))


def with_node_pools(scenario: Scenario, data: bytes, source: str) -> Scenario:
    try:
        pools = node_pools_in(read_documents(data, source) or [None])
    except InputError as error:
        raise error.within(source=source) from None
    return replace(scenario, spec=replace(scenario.spec, node_pools=scenario.spec.node_pools + pools))


@dataclass(frozen=True, slots=True)
class GroupOverview:
    name: str
    members: list[str]
    instance_types: list[str]
    zones: list[str]
    spot: bool
    min: int
    max: int
    bounds_from: str
    """default, autoscaler status, Cluster API, static NodePool, control plane or nodeGroups."""
    can_grow: bool
    price_per_hour: float | None
    """Of one node; the mean, where they differ."""
    cost_per_hour: float | None
    price_from: str


def describe_groups(
    snapshot: Snapshot, node_groups: Groups = (), prices: Prices | Document | None = None
) -> list[GroupOverview]:
    """A snapshot's groups under a cluster's settings. It reads no pods, so it is quick."""
    kept = parse_fleet_settings(node_groups, prices)
    specs = [replace(each, optional=True) for each in kept.node_groups]
    fleet = Fleet(
        Cluster(Snapshot(objects=snapshot.objects, node_templates=snapshot.node_templates)), specs, kept.prices
    )
    described = []
    for name, group in fleet.groups().items():
        members = fleet.at_start.get(name, [])
        alike = members or (
            [fleet.template(name).node()] if group.has_template and name not in fleet.node_pools else []
        )
        total = fleet.cost_of(alike)
        described.append(
            GroupOverview(
                name, sorted(node.name for node in members), sorted({node.instance_type for node in alike} - {""}),
                sorted({*group.zones, *group.dead_zones} - {""}), any(node.is_spot for node in alike),
                group.min, group.max, group.bounds_from, group.has_template and group.size < group.max,
                round(total / len(alike), 6) if alike and total is not None else None, fleet.cost_of(members),
                ", ".join(sorted({fleet.quote(node).source for node in alike} - {""})),
            )
        )  # fmt: skip
    return described
