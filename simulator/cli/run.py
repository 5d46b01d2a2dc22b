from __future__ import annotations

import gc
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from simulator.cli.options import NodePoolFiles, OptionalSnapshots, Output, PriceFile, print_answer
from simulator.cli.progress import shown_progress
from simulator.cli.scenario_file import load_scenario
from simulator.cli.server import (
    DEFAULT_TIMEOUT,
    ClusterName,
    MaxAge,
    ServerUrl,
    Timeout,
    connect,
    run_on,
)
from simulator.cli.shell import EXPECTATION_FAILED, app
from simulator.controllers.manager import scheduler_for
from simulator.cores import on_all_cores
from simulator.errors import InputError, within
from simulator.ingest import load_snapshot
from simulator.kube.meta import Document
from simulator.remote.freshness import DEFAULT_MAX_AGE_MINUTES
from simulator.report import run_markdown, run_report
from simulator.report.junit import run_junit
from simulator.scenario import RunResult, Scenario, run_scenario
from simulator.scenario.result import Seconds
from simulator.scenario.runner import DEFAULT_DETAIL, RARE_COLLECTIONS
from simulator.scenario.schema import scenario_document


class RunOutput(StrEnum):
    table = "table"
    json = "json"
    markdown = "markdown"
    junit = "junit"


RunFormat = Annotated[
    RunOutput | None, typer.Option("--output", "-o", help="By default a table, or Markdown with --server.")
]
_LINKED = {RunOutput.markdown: run_markdown, RunOutput.junit: run_junit}


@app.command("run")
def run_command(
    scenario: Annotated[str, typer.Option(metavar="FILE", help="A Scenario, as YAML or JSON.")],
    snapshot: OptionalSnapshots = None,
    prices: PriceFile = None,
    node_pools: NodePoolFiles = None,
    journal: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every change here, a JSON line each.")
    ] = None,
    detail: Annotated[
        int, typer.Option(min=1, help="About how many rows of per-node fit to keep a step.")
    ] = DEFAULT_DETAIL,
    output: RunFormat = None,
    server: ServerUrl = "",
    cluster: ClusterName = "",
    max_age: MaxAge = DEFAULT_MAX_AGE_MINUTES,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """What happens if…?"""
    parsed = load_scenario(scenario, prices, node_pools)
    if server:
        if journal:
            raise InputError("is written only by a local run", source="--journal", fix="Leave out --server.")
        result, link = run_on(
            connect(server, timeout), {"document": scenario_document(parsed)}, snapshot or [], cluster, max_age
        )
    elif snapshot and not cluster:
        result, link = run_here(snapshot, parsed, scenario, detail, journal), ""
    else:
        raise InputError("there is no snapshot to run on", fix="Give --snapshot, or --server with --cluster.")
    print_result(result, link, output)


def print_result(result: RunResult, link: str, output: RunOutput | None) -> None:
    """Exits with 1 unless it passed."""
    output = output or (RunOutput.markdown if link else RunOutput.table)
    if output in _LINKED:
        sys.stdout.write(_LINKED[output](result, link))
    else:
        print_answer(result, run_report, Output(output))
    if not result.passed:
        raise typer.Exit(EXPECTATION_FAILED)


def run_here(
    snapshot: list[str], parsed: Scenario, scenario: str, detail: int = DEFAULT_DETAIL, journal: Path | None = None
) -> RunResult:
    start = time.perf_counter()
    loaded = load_snapshot(snapshot)
    gc.freeze()  # it stays to the end of the process, so no collection need walk it
    gc.set_threshold(*RARE_COLLECTIONS)
    seconds, entries = time.perf_counter() - start, list[Document]()
    with within(source=scenario), shown_progress() as progress, cores_for(parsed):
        result = run_scenario(
            loaded, parsed, progress=progress, detail=detail, journal=entries.append if journal else None
        )
    result.seconds = Seconds(round(seconds, 4), round(time.perf_counter() - start - seconds, 4))
    if journal:
        try:
            journal.write_bytes(msgspec.json.Encoder().encode_lines(entries))
        except OSError as error:
            raise InputError(
                f"cannot be written: {error.strerror}", source=str(journal), fix="Check the path."
            ) from None
    return result


def cores_for(scenario: Scenario) -> AbstractContextManager[None]:
    """Forked processes would share the connections to extenders and remote schedulers."""
    with within(field="spec"):
        return nullcontext() if scheduler_for(scenario.spec).asks_other_programs else on_all_cores()
