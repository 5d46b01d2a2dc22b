"""Scenarios, and the questions that need none."""

from simulator.scenario.fit import FitResult, fit
from simulator.scenario.inspection import Inspection, inspect_snapshot
from simulator.scenario.result import RunResult
from simulator.scenario.runner import run_scenario
from simulator.scenario.schema import Scenario, parse_scenario, read_scenario, scenario_document, scenario_schema

__all__ = [
    "FitResult",
    "Inspection",
    "RunResult",
    "Scenario",
    "fit",
    "inspect_snapshot",
    "parse_scenario",
    "read_scenario",
    "run_scenario",
    "scenario_document",
    "scenario_schema",
]
