"""The ways to choose between groups that would all help."""

from __future__ import annotations

import math
import random
import re
from collections.abc import Callable, Mapping, Sequence

from simulator.controllers.provisioning.plugins import Estimate, Expander, ScaleUpOptions, unit_cost, waste
from simulator.engine.simulation import Simulation
from simulator.errors import InputError
from simulator.ingest import read_documents
from simulator.kube.decode import convert
from simulator.nodegroups.autoscaler_status import config_map_text

_PRIORITY_MAP = "cluster-autoscaler-priority-expander"


def _lowest(estimates: list[Estimate], measure: Callable[[Estimate], float]) -> list[Estimate]:
    measured = [round(measure(each), 9) for each in estimates]
    least = min(measured)
    return [each for each, value in zip(estimates, measured, strict=True) if value == least]


class LeastWaste(Expander):
    """The least CPU and memory left idle."""

    name = "least-waste"

    def best(self, estimates: list[Estimate]) -> list[Estimate]:
        return _lowest(estimates, waste)


class MostPods(Expander):
    """The most pods placed."""

    name = "most-pods"

    def best(self, estimates: list[Estimate]) -> list[Estimate]:
        return _lowest(estimates, lambda each: -each.helped)


class LeastNodes(Expander):
    """The fewest new nodes."""

    name = "least-nodes"

    def best(self, estimates: list[Estimate]) -> list[Estimate]:
        return _lowest(estimates, lambda each: len(each.nodes))


class Price(Expander):
    """The lowest cost for what is placed."""

    name = "price"

    def best(self, estimates: list[Estimate]) -> list[Estimate]:
        for each in estimates:
            if each.cost is None:
                self.sim.notes.assume(f"The price expander puts {each.group} last, because it has no price.")
        return _lowest(estimates, unit_cost)


class Random(Expander):
    """Any, but the same for the same seed."""

    name = "random"

    def __init__(self, sim: Simulation, options: ScaleUpOptions) -> None:
        super().__init__(sim, options)
        self._random = random.Random(options.seed)

    def best(self, estimates: list[Estimate]) -> list[Estimate]:
        return [self._random.choice(estimates)]


def compile_priorities(written: Mapping[int, Sequence[str]]) -> list[tuple[int, re.Pattern[str]]]:
    try:
        return [(priority, re.compile(form)) for priority, forms in written.items() for form in forms]
    except re.error as error:
        problem = f"{error.pattern!r} is not a regular expression: {error.msg}"
        raise InputError(problem, field="priorities", fix="Write it like .*spot.*.") from None


class Priority(Expander):
    """The highest priority whose pattern matches the group's name, or what the autoscaler calls it."""

    name = "priority"

    def __init__(self, sim: Simulation, options: ScaleUpOptions) -> None:
        super().__init__(sim, options)
        self._names = {name: (name, *group.ids) for name, group in sim.fleet.groups().items()}
        self._patterns = compile_priorities(options.priorities) or self._from_snapshot()
        if not self._patterns:
            sim.notes.assume(
                f"The priority expander prefers no group: neither the step nor {_PRIORITY_MAP} gives usable priorities."
            )

    def best(self, estimates: list[Estimate]) -> list[Estimate]:
        return _lowest(estimates, lambda each: -self._priority(each.group))

    def _priority(self, group: str) -> float:
        matching = (rank for rank, form in self._patterns if any(map(form.search, self._names[group])))
        return max(matching, default=-math.inf)

    def _from_snapshot(self) -> list[tuple[int, re.Pattern[str]]]:
        try:
            (written,) = read_documents(config_map_text(self.sim.cluster, _PRIORITY_MAP, "priorities").encode(), "")
            lists = convert(written, dict[str, list[str]])
            return compile_priorities({int(priority): forms for priority, forms in lists.items()})
        except (InputError, ValueError):
            return []
