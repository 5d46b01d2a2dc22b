from __future__ import annotations

import time
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from simulator.cli.options import Format, Output, Snapshots, print_answer, read_file
from simulator.cli.shell import EXPECTATION_FAILED, app
from simulator.errors import InputError
from simulator.ingest import load_snapshot
from simulator.kube.meta import Document
from simulator.report import run_report
from simulator.scenario import read_scenario, run_scenario
from simulator.scenario.fleet_settings import with_node_pools, with_prices
from simulator.scenario.runner import DEFAULT_DETAIL


@app.command("run")
def run_command(
    snapshot: Snapshots,
    scenario: Annotated[str, typer.Option(metavar="FILE", help="A Scenario, as YAML or JSON.")],
    prices: Annotated[
        str | None, typer.Option(metavar="FILE", help="A price list as CSV, or a saved OpenCost assets reply.")
    ] = None,
    node_pools: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Karpenter NodePools. Repeats.")] = None,
    journal: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every change here, a JSON line each.")
    ] = None,
    detail: Annotated[
        int, typer.Option(min=1, help="About how many rows of per-node fit to keep a step.")
    ] = DEFAULT_DETAIL,
    output: Format = Output.table,
) -> None:
    """What happens if…?"""
    parsed = read_scenario(read_file(scenario), scenario)
    if prices:
        parsed = with_prices(parsed, read_file(prices), prices)
    for path in node_pools or ():
        parsed = with_node_pools(parsed, read_file(path), path)
    start = time.perf_counter()
    loaded = load_snapshot(snapshot)
    seconds, entries = time.perf_counter() - start, list[Document]()
    try:
        result = run_scenario(loaded, parsed, detail=detail, journal=entries.append if journal else None)
    except InputError as error:
        raise error.within(source=scenario) from None
    result.seconds.load = round(seconds, 4)
    if journal:
        try:
            journal.write_bytes(msgspec.json.Encoder().encode_lines(entries))
        except OSError as error:
            raise InputError(
                f"cannot be written: {error.strerror}", source=str(journal), fix="Check the path."
            ) from None
    print_answer(result, run_report, output)
    if not result.passed:
        raise typer.Exit(EXPECTATION_FAILED)
