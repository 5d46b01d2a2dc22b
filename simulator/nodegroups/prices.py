"""What a node costs an hour, from the first source that knows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import msgspec

from simulator.errors import InputError, within
from simulator.kube.node import Node
from simulator.nodegroups.clouds import cloud_of
from simulator.nodegroups.instance_type import InstanceType
from simulator.nodegroups.instances import built_in_types, list_price, observed
from simulator.nodegroups.opencost import read_opencost, trimmed
from simulator.nodegroups.price_list import PriceList, read_price_list
from simulator.nodegroups.specs import Prices

_BUILT_IN = "Prices come from the built-in table of list prices ({}). Give your own for exact figures."
_SPOT_AS_ON_DEMAND = (
    "Spot nodes with no spot rate are priced as on-demand, which overstates both their cost and what removing them "
    "saves. Give spot rates, or prices.spotDiscountPercent."
)


class Quote(NamedTuple):
    price: float | None
    source: str = ""
    assumptions: tuple[str, ...] = ()


UNPRICED = Quote(None)


def checked_prices(prices: Prices) -> Prices:
    """Raises InputError if they cannot be read. Of an OpenCost reply, only the nodes' costs are kept."""
    PriceBook(prices)
    return msgspec.structs.replace(prices, open_cost=trimmed(prices.open_cost)) if prices.open_cost else prices


class PriceBook:
    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        try:
            self._list = read_price_list(prices.csv) if prices.csv and prices.csv.strip() else PriceList({}, {})
        except InputError as error:
            raise InputError(
                f"{error.field}: {error.problem}".lstrip(": "), field="prices.csv", fix=error.fix
            ) from None
        with within(field="prices.openCost"):
            self._billed = read_opencost(prices.open_cost) if prices.open_cost else []
        self._by_node = {each.node: Quote(each.price, "OpenCost") for each in self._billed}
        self._by_type: dict[tuple[str, bool], Quote] = {}
        self._use_built_in = not (self._list.rates or self._billed) if prices.built_in is None else prices.built_in

    def of_node(self, node: Node) -> Quote:
        """The user's list comes before OpenCost, so that old and new nodes of a type cost the same."""
        name = node.instance_type
        if self._by_node and node.name in self._by_node and self._list.rates.get(name, (None, None)) == (None, None):
            return self._by_node[node.name]
        return self.of_type(name, node.is_spot) if name else UNPRICED

    def billed(self, node: str) -> Quote:
        return self._by_node.get(node, UNPRICED)

    def lacks_spot_rate(self, name: str) -> bool:
        return _SPOT_AS_ON_DEMAND in self.of_type(name, True).assumptions

    def of_type(self, name: str, spot: bool) -> Quote:
        quote = self._by_type.get((name, spot))
        if quote is None:
            quote = self._by_type[name, spot] = self._quote(name, spot)
        return quote

    @cached_property
    def listed_types(self) -> dict[str, InstanceType]:
        """The user's list comes before the built-in table."""
        return built_in_types() | self._list.types

    def catalogue(self, nodes: Iterable[Node]) -> dict[str, InstanceType]:
        """A real node's allocatable comes before any list. Of several of one type, the last counts."""
        samples = {node.instance_type: node for node in nodes if node.instance_type}
        types = self.listed_types | {
            name: observed(node, self.listed_types.get(name)) for name, node in samples.items()
        }
        return {name: self._priced(types[name]) for name in sorted(types)}

    def _priced(self, each: InstanceType) -> InstanceType:
        spot_price = None if self.lacks_spot_rate(each.name) else self.of_type(each.name, True).price
        return replace(each, price=self.of_type(each.name, False).price, spot_price=spot_price)

    @cached_property
    def _billed_by_type(self) -> dict[tuple[str, bool], float]:
        found: dict[tuple[str, bool], list[float]] = {}
        for each in self._billed:
            found.setdefault((each.instance_type, each.spot), []).append(each.price)
        return {key: round(sum(prices) / len(prices), 6) for key, prices in found.items()}

    def _quote(self, name: str, spot: bool) -> Quote:
        quote = self._from_rates(self._list.rates.get(name, (None, None)), spot, "price list")
        if quote.price is None and (name, spot) in self._billed_by_type:
            return Quote(self._billed_by_type[name, spot], "OpenCost")
        if quote.price is None and self._use_built_in and (known := list_price(name)):
            return self._from_rates(
                (known.price, known.spot_price), spot, "built-in table", _BUILT_IN.format(cloud_of(name).price_source)
            )
        return quote

    def _from_rates(self, rates: tuple[float | None, float | None], spot: bool, source: str, *notes: str) -> Quote:
        (on_demand, spot_rate), off = rates, self._prices.discount_percent or 0
        if spot and spot_rate is not None:
            return Quote(spot_rate, source, notes)
        if on_demand is None:
            return UNPRICED
        if spot and self._prices.spot_discount_percent is not None:
            off = self._prices.spot_discount_percent
            notes += (f"Spot nodes with no spot rate get a discount of {off:g}% on the list price.",)
        else:
            notes += (f"The discount on on-demand list prices is {off:g}%.",)
            if spot:
                notes += (_SPOT_AS_ON_DEMAND,)
        return Quote(round(on_demand * (1 - off / 100), 6), source, notes)
