"""Runs: the list, and each one's page."""

from __future__ import annotations

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from simulator.errors import InputError, suggestion
from simulator.kube.meta import Document
from simulator.report import run as tables
from simulator.scenario import parse_scenario, scenario_document
from simulator.scenario.result import RunResult
from simulator.scenario.schema import Sweep
from simulator.scenario.step import NodeStep
from simulator.scenario.sweep import cases_of
from simulator.scenario.words import sentences
from webapp.pages import run_figures
from webapp.pages.common import (
    ask,
    borrowed_simulation,
    explains_refusals,
    links_into,
    number_in,
    usable_snapshots,
    user_of,
)
from webapp.pages.fit_grid import fit_grids
from webapp.pages.jobs import progress_context
from webapp.pages.node_map import node_map
from webapp.pages.parts import Link
from webapp.pages.tables import Linker, TableView, render_tables, views_of
from webapp.pages.yaml_text import to_yaml
from webapp.runs.models import Run
from webapp.runs.services import load_result, start_run
from webapp.scenarios.services import create_scenario
from webapp.snapshots.models import Snapshot
from webapp.snapshots.services import overview_of
from webapp.text import storable

_LONGEST_SCENARIO_SHOWN = 60_000


def _run(pk: int) -> Run:
    return get_object_or_404(Run.objects.select_related("snapshot__cluster", "scenario", "created_by"), pk=pk)


def _newest_for(run: Run) -> Snapshot:
    cluster = run.snapshot.cluster
    return (cluster and usable_snapshots().filter(cluster=cluster).first()) or run.snapshot


@require_GET
def index(request: HttpRequest) -> HttpResponse:
    runs, search = (
        Run.objects.select_related("snapshot__cluster").defer("scenario_json"),
        storable(request.GET.get("q", "").strip()),
    )
    if search:
        runs = runs.filter(
            Q(scenario_name__icontains=search)
            | Q(verdict__icontains=search)
            | Q(snapshot__name__icontains=search)
            | Q(snapshot__cluster__name__icontains=search)
        )
    page = Paginator(runs, 25).get_page(request.GET.get("page"))
    return render(request, "runs/list.html", {"title": "Runs", "page": page, "search": search})


@require_GET
@explains_refusals
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    run = _run(pk)
    context = progress_context(run) | {"title": run.scenario_name, "run": run, "newest": _newest_for(run)}
    if not run.succeeded:
        return render(request, "runs/unfinished.html", context)
    result, link = load_result(run), links_into(run.snapshot)
    sections = {
        "sweep": [tables.sweep_table(result)],
        "problems": [
            tables.blocked_table(result), tables.pending_table(result, False), tables.stranded_table(result),
            tables.rollouts_table(result),
        ],
        "groups": [tables.groups_table(result)],
        "evictions": [
            tables.losses_table(result), tables.availability_table(result), tables.evictions_table(result),
            run_figures.each_eviction(result),
        ],
        "before": [tables.pending_table(result, True)],
    }  # fmt: skip
    views = {name: views_of(request, each, link, per_page=10) for name, each in sections.items()}
    steps = [
        (step, run_figures.wave_chart(step), views_of(request, step.tables, link, per_page=10, prefix=f"step{number}-"))
        for number, step in enumerate(result.steps, 1)
    ]
    lead, *rest = _sentences(result)
    scenario = to_yaml(run.scenario_document) if len(run.scenario_json) < _LONGEST_SCENARIO_SHOWN else ""
    context |= _fit_context(request, result, link) | {
        "result": result,
        "lead": lead,
        "rest": rest,
        "stats": run_figures.run_stats(result),
        "views": views,
        "steps": steps,
        "map": node_map(request, run.snapshot, overview_of(run.snapshot).nodes, result.nodes) if result.nodes else None,
        "flow": run_figures.eviction_flow(result),
        "sweep_chart": run_figures.sweep_chart(result),
        "scenario_text": scenario,
        "tabs": _contents(result, bool(views["problems"]), bool(views["evictions"])),
    }
    every_table: list[TableView] = [view for each in (*views.values(), *(step[2] for step in steps)) for view in each]
    return render_tables(request, "runs/detail.html", context, every_table)


def _sentences(result: RunResult) -> list[str]:
    """The verdict, less the failed expectations, which have badges, and with any headroom that it leaves out."""
    lead, *rest = sentences(result.verdict)
    headroom = [step.summary for step in result.steps if "headroom" in step.data and step.summary not in result.verdict]
    return [lead, *headroom, *(each for each in rest if not each.startswith("Fails on "))]


def _contents(result: RunResult, problems: bool, evictions: bool) -> list[Link]:
    sections = [
        ("Variants", "variants", result.sweep and len(result.sweep.variants)),
        ("Blockers and rollouts", "problems", problems),
        ("Nodes and cost", "nodes", True),
        ("Steps", "steps", len(result.steps)),
        ("Per-node fit", "fit", bool(result.fit)),
        ("Evictions and availability", "moves", evictions),
        ("Assumptions", "assumptions", True),
    ]
    return [
        Link(label, f"#{anchor}", count=None if shown is True else shown) for label, anchor, shown in sections if shown
    ]


def _fit_context(request: HttpRequest, result: RunResult, link: Linker) -> dict[str, Any]:
    """The workload whose grid is shown: the one asked for, or else the first that found no node."""
    if not result.fit:
        return {}
    was_pending = {each.pod for each in result.pending if each.pending_before}
    numbered = sorted(enumerate(result.fit, 1), key=lambda each: (each[1].pod in was_pending, each[1].step or 0))
    usual = min(numbered, key=lambda each: (each[1].pod in was_pending, each[1].feasible > 0))
    number, fit = next((each for each in numbered if each[0] == number_in(request.GET.get("fit"))), usual)
    choices = []
    for each, entry in numbered:
        moment = f"Step {entry.step}: {result.steps[entry.step - 1].step}" if entry.step else "Before the first step"
        if entry.step is None:
            moment = "Pending already" if entry.pod in was_pending else "Still pending at the end"
        choices.append({"number": each, "moment": moment, "fit": entry})
    grids = fit_grids(request, fit.nodes, fit.node, fit.feasible, fit.total, fit.reasons, link)
    placement = next((each for each in result.placements if each.workload == fit.workload), None)
    placed = tables.tally(name for name, count in placement.nodes.items() for _ in range(count)) if placement else ""
    return {"fit_choices": choices, "fit_number": number, "fit": fit, "grids": grids, "placed_on": placed}


@require_POST
@explains_refusals
def rerun(request: HttpRequest, pk: int) -> HttpResponse:
    """A saved scenario runs as it now is; a one-off question as it was asked."""
    run = _run(pk)
    if run.scenario:
        return redirect(start_run(_newest_for(run), run.scenario, user_of(request)))
    return redirect(ask(request, _newest_for(run), run.scenario_document))


def _target(sweep: Sweep | None, variant: str) -> Document:
    """By zone, group or label rather than by node name, so that it still holds on a later snapshot."""
    assert sweep
    if sweep.each == "node":
        return {"nodes": [variant]}
    clauses = [sweep.selector.strip(), f"{sweep.label}={variant}" * (sweep.each == "label")]
    return {"selector": ",".join(filter(None, clauses))} | ({} if sweep.each == "label" else {sweep.each: variant})


@require_POST
@explains_refusals
def open_variant(request: HttpRequest, pk: int) -> HttpResponse:
    """One variant of a sweep, as a run of its own with every detail."""
    run, name = _run(pk), request.POST.get("variant", "")
    scenario = parse_scenario(run.scenario_document)
    with borrowed_simulation(run.snapshot) as sim:
        cases = {case.name: case for case in cases_of(sim, scenario)} if scenario.spec.sweep else {}
    if name not in cases:
        raise InputError(f"This run has no variant {name!r}", fix=suggestion(name, cases, "Variants"))
    case = cases[name]
    document = scenario_document(case.scenario)
    document["spec"].pop("sweep", None)
    document["metadata"]["name"] = f"{run.scenario_name}: {name}"[:200]
    for entry, step in zip(document["spec"].get("steps", ()), case.scenario.steps, strict=True):
        if isinstance(step, NodeStep) and not step.has_target:
            entry[step.key] |= _target(scenario.spec.sweep, name)
    return redirect(ask(request, run.snapshot, document))


@require_POST
@explains_refusals
def keep(request: HttpRequest, pk: int) -> HttpResponse:
    """A one-off question becomes a saved scenario, which a schedule needs."""
    run = _run(pk)
    if run.scenario is None:
        run.scenario = create_scenario(parse_scenario(run.scenario_document), user_of(request))
        run.save(update_fields=["scenario"])
    return redirect(
        reverse("schedule-new", query={"scenario": run.scenario.pk, "cluster": run.snapshot.cluster_id or ""})
    )
