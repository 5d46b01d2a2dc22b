"""What the allocator says of every node, for one list of claims. Only nodes whose devices changed are asked again."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from simulator.cluster import Cluster, cached_on
from simulator.devices.allocator import Aborted, Allocator, GaveUp, Pick, Usage
from simulator.devices.candidates import selected
from simulator.devices.cel.selector import BadSelector, selector_for
from simulator.devices.features import features_of
from simulator.devices.ledger import Allocation, Ledger, Share
from simulator.devices.pools import Pool
from simulator.devices.shortage import devices_short
from simulator.devices.wants import Ask, Claim

_MOST_ALTERNATIVES, _VERDICTS_KEPT = 8, 512


class Fit(IntEnum):
    FITS = 0
    FULL = 1
    """It would, if no device were held."""
    NEVER = 2
    ERROR = 3
    GAVE_UP = 4


class Outcome(NamedTuple):
    fit: Fit
    picks: tuple[Pick, ...] = ()
    score: int = 0
    short: int = 0
    """Where it is full, at least how many more devices would have to be free."""
    aborted: Aborted | None = None


class Verdicts:
    def __init__(self, cluster: Cluster, ledger: Ledger, asks: tuple[Ask, ...]) -> None:
        self._cluster, self._ledger, self._inventory, self._asks = cluster, ledger, ledger.inventory, asks
        self._options = [option for ask in asks for option in ask.options]
        self.has_alternatives = any(option.is_alternative for option in self._options)
        read = [selector_for(each).attributes for o in self._options for each in o.of_class + o.selectors]
        compared = [c.match_attribute or c.distinct_attribute for ask in asks for c in ask.constraints]
        names = {name for each in read for name in each or ()} | {each.rpartition("/")[2] for each in compared}
        self._attributes = None if None in read else frozenset(names)
        self._allocators: dict[object, Allocator] = {}
        self._outcomes: dict[tuple[object, Usage], Outcome] = {}
        self._matters: dict[Pool, bool] = {}
        self._changes: object = None
        self._seen = 0
        self.fits, self.scores, self.shorts = np.zeros(0, np.int8), cluster.nodes.zeros(), cluster.nodes.zeros()
        """By row, as of the last `refresh`."""
        self.doubt: Aborted | None = None
        """A verdict that rests on our limits, and not on Kubernetes' own."""

    def allocator(self, node: str) -> Allocator:
        reach = self._inventory.reach(node)
        if (layout := reach.layout(self._attributes)) not in self._allocators:
            self._allocators[layout] = Allocator(self._asks, reach, features_of(self._cluster))
        return self._allocators[layout]

    def usage(self, node: str) -> Usage:
        return self._ledger.usage(node, self._inventory.reach(node))

    def on(self, node: str) -> Outcome:
        reach = self._inventory.reach(node)
        key = reach.layout(self._attributes), self._ledger.usage(node, reach)
        outcome = self._outcomes.get(key)
        if outcome is None:
            outcome = self._outcomes[key] = _outcome(self.allocator(node), key[1])
            cause = outcome.aborted.cause if outcome.aborted else None
            if isinstance(cause, GaveUp) or (isinstance(cause, BadSelector) and cause.is_ours):
                self.doubt = outcome.aborted
        return outcome

    def refresh(self) -> None:
        nodes, changes = self._cluster.nodes, self._inventory.changes
        news = set(changes[self._seen :])
        if self._changes is not changes or len(self.fits) != nodes.size or any(map(self._is_wide, news)):
            self.fits, self.scores, self.shorts = np.zeros(nodes.size, np.int8), nodes.zeros(), nodes.zeros()
            news = set(nodes.row_of)
        self._changes, self._seen = changes, len(changes)
        names = [node for node in news if isinstance(node, str) and node in nodes.row_of]
        if names:
            rows = np.array([nodes.row_of[name] for name in names], np.intp)
            fits, _, self.scores[rows], self.shorts[rows], _ = zip(*map(self.on, names), strict=True)
            self.fits[rows] = np.fromiter(fits, np.int8)

    def draws_on_local_pools(self) -> bool:
        """Then an allocation on one node changes no verdict on another."""
        return not any(map(self._is_wide, self._inventory.spanning.values()))

    def _is_wide(self, change: str | Pool) -> bool:
        """Whether it is a pool that many nodes reach, and that these claims could draw on."""
        if isinstance(change, str):
            return False
        if change not in self._matters:
            self._matters[change] = any(selected(each, o.of_class) for o in self._options for each in change.devices)
        return self._matters[change]

    def allocations(self, claims: list[Claim], node: str) -> list[Allocation] | None:
        """One for each of the claims, whose asks these verdicts are about."""
        outcome, devices, found = self.on(node), self._inventory.reach(node).devices, []
        if outcome.fit is not Fit.FITS:
            return None
        for number, claim in enumerate(claims):
            shares, is_bound, selectors = [], False, []
            for pick in outcome.picks:
                if pick.claim != number:
                    continue
                device, option = devices[pick.position], pick.option
                amounts = pick.amounts if device.is_shared else None
                shares.append(Share(device.id, amounts, option.is_admin, option.tolerations))
                is_bound |= bool(device.place.node_name) or device.facts.binds_to_node
                if device.place.node_selector:
                    selectors.append(device.place.node_selector)
            found.append(Allocation(claim.key, tuple(shares), node if is_bound else "", tuple(selectors)))
        return found


def _outcome(allocator: Allocator, usage: Usage) -> Outcome:
    found = allocator.allocate(usage)
    if isinstance(found, Aborted):
        return Outcome(Fit.GAVE_UP if isinstance(found.cause, GaveUp) else Fit.ERROR, aborted=found)
    if found is None:
        never_fits = allocator.allocate(Usage()) is None
        return Outcome(Fit.NEVER) if never_fits else Outcome(Fit.FULL, short=devices_short(allocator, usage))
    ranks = {(pick.claim, pick.option.names): pick.rank for pick in found if pick.option.is_alternative}
    return Outcome(Fit.FITS, found, sum(_MOST_ALTERNATIVES - rank for rank in ranks.values()))


@cached_on()
def _kept(cluster: Cluster) -> dict[tuple[Ask, ...], Verdicts]:
    return {}


def verdicts_for(cluster: Cluster, ledger: Ledger, claims: list[Claim]) -> Verdicts:
    kept, asks = _kept(cluster), tuple([claim.ask for claim in claims])
    found = kept.get(asks)
    if found is None:
        if len(kept) >= _VERDICTS_KEPT:
            del kept[next(iter(kept))]
        found = kept[asks] = Verdicts(cluster, ledger, asks)
    return found
