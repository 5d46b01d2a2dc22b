from __future__ import annotations

from typing import Annotated

from simulator.controllers.outage import fail
from simulator.scenario.result import StepResult
from simulator.scenario.step import Context, NodeStep, about
from simulator.scenario.tables import table
from simulator.scenario.words import counted


class Fail(NodeStep):
    """Loses nodes, a zone or all spot capacity at once. Budgets do not help, and the dead nodes stay, tainted."""

    key, title = "fail", "Lose nodes"

    force_delete: Annotated[bool, about("Somebody force-deletes StatefulSet pods stuck on the dead nodes.")] = False

    def run(self, context: Context) -> StepResult:
        sim, names = context.sim, self.chosen(context)
        stranded = fail(sim, names, self.force_delete)
        sim.settle()
        stays = table(
            "Pods that stay on dead nodes",
            {"Pod": "pod", "Workload": "workload", "Node": "node"},
            [[pod.key, sim.workloads.of(pod).key, pod.node] for pod in stranded],
            "They tolerate an unreachable node for ever, so nothing replaces them.",
        )
        return StepResult(
            f"Lost {counted(len(names), 'node')}.",
            data={"nodes": names, "stranded": [pod.key for pod in stranded]},
            tables=[stays] if stranded else [],
        )
