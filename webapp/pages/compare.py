"""Two snapshots, or several runs, side by side."""

from __future__ import annotations

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET

from simulator.report.run import monthly
from simulator.scenario.overview import Overview, WorkloadRow
from simulator.scenario.result import RunResult
from simulator.scenario.tables import Cell, Column, ColumnKind, Table, table
from webapp.pages.common import explains_refusals, links_into, number_in, overview_of, usable_snapshots
from webapp.pages.figures import a_month, changes
from webapp.pages.tables import render_tables, views_of
from webapp.runs.models import Run
from webapp.runs.services import load_result

MOST_RUNS = 20
_MEASURES: dict[str, Callable[[RunResult], Cell]] = {
    "Pods placed": lambda r: r.summary.placed,
    "Newly pending": lambda r: r.summary.pending - r.summary.pending_before,
    "Evicted": lambda r: r.summary.evicted,
    "Rescheduled": lambda r: r.summary.rescheduled,
    "Blocked": lambda r: r.summary.blocked,
    "Lost for good": lambda r: r.summary.lost,
    "Workloads down": lambda r: r.summary.workloads_down,
    "Lowest availability": lambda r: f"{r.summary.lowest_availability:.0f}%",
    "Nodes added": lambda r: r.summary.nodes_added,
    "Nodes removed": lambda r: r.summary.nodes_removed,
    "Cost a month, after": lambda r: a_month(r.summary.cost_after),
}


def _size(workload: WorkloadRow | None) -> tuple[int, float, float]:
    """Its replicas, and the largest one's requests."""
    pods = workload.pods if workload else []
    return (
        len(pods),
        max((pod.cpu for pod in pods), default=0) / 1000,
        round(max((pod.memory for pod in pods), default=0) / 2**30, 3),
    )


def _step(old: float, new: float) -> str:
    return f"{old:,g}" if old == new else f"{old:,g} → {new:,g}"


def _snapshot_tables(old: Overview, new: Overview) -> list[Table]:
    was, now = ({(each.key, each.kind): each for each in side.workloads} for side in (old, new))
    workloads: list[list[Cell]] = []
    for key in sorted(was.keys() | now.keys()):
        before, after = _size(was.get(key)), _size(now.get(key))
        if before != after or (key in was) != (key in now):
            change = "new" if key not in was else "gone" if key not in now else "changed"
            workloads.append([*key, change, *map(_step, before, after)])
    old_groups, new_groups = ({each.name: each for each in side.groups} for side in (old, new))
    groups: list[list[Cell]] = []
    for name in sorted(old_groups.keys() | new_groups.keys()):
        pair = [side.get(name) for side in (old_groups, new_groups)]
        groups.append(
            [name, *(each.size if each else 0 for each in pair), *(monthly(each.cost) if each else 0 for each in pair)]
        )
    old_nodes, new_nodes = ({each.name: each for each in side.nodes} for side in (old, new))
    nodes: list[list[Cell]] = [
        [name, "new" if name in new_nodes else "gone", each.group, each.zone, each.instance_type]
        for name, each in sorted((old_nodes | new_nodes).items())
        if (name in old_nodes) != (name in new_nodes)
    ]
    sizes = ("Replicas", "CPU each (cores)", "Memory each (GiB)")
    return [
        table(
            "Workloads that changed",
            {"Workload": "workload", "Kind": "text", "Change": "text", **dict.fromkeys(sizes, "number")},
            workloads,
        ),
        table(
            "Node groups",
            {
                "Group": "text",
                "Nodes before": "number",
                "Nodes after": "number",
                "A month before": "money",
                "A month after": "money",
            },
            groups,
        ),
        table(
            "Nodes that came or went",
            {"Node": "node", "Change": "text", "Group": "text", "Zone": "text", "Type": "text"},
            nodes,
        ),
    ]


@require_GET
@explains_refusals
def snapshots(request: HttpRequest) -> HttpResponse:
    chosen = list(usable_snapshots().filter(pk__in=map(number_in, request.GET.getlist("snapshot")[:10])).order_by("id"))
    if len(chosen) != 2:
        messages.warning(request, "Tick exactly two imported snapshots to compare.")
        return redirect("snapshots")
    old, new = map(overview_of, chosen)
    context = {
        "title": "Compare snapshots",
        "old": chosen[0],
        "new": chosen[1],
        "changed": changes(old.digest, new.digest),
    }
    return render_tables(
        request, "snapshots/compare.html", context, views_of(request, _snapshot_tables(old, new), links_into(chosen[1]))
    )


def _across(
    title: str,
    first: Column,
    runs: list[Run],
    values: list[dict[str, Cell]],
    missing: Cell,
    kind: ColumnKind = "number",
) -> Table:
    names = dict.fromkeys(name for each in values for name in each)
    columns = [first, *(Column(f"#{run.pk} on {run.snapshot.cluster or run.snapshot}", kind) for run in runs)]
    return Table(title, columns, [[name, *(each.get(name, missing) for each in values)] for name in names])


def _run_tables(runs: list[Run]) -> list[Table]:
    results, workload = [load_result(run) for run in runs], Column("Workload", "workload")
    measures = [{name: read(result) for name, read in _MEASURES.items()} for result in results]
    short: list[dict[str, Cell]] = [
        {e.workload: e.wanted - e.after for e in r.availability if e.after < e.wanted} for r in results
    ]
    counted = [[each for s in r.steps if "headroom" in s.data for each in s.data["workloads"]] for r in results]
    room = [{each["workload"]: each["replicas"] for each in side} for side in counted]
    costs: list[dict[str, Cell]] = [
        {each["workload"]: monthly(each["costPerReplica"]) for each in side} for side in counted
    ]
    return [
        _across("More replicas that fit", workload, runs, room, None),
        _across("Cost of a replica, a month", workload, runs, costs, None, "money"),
        _across("Outcome", Column("Measure"), runs, measures, None),
        _across("Nodes at the end", Column("Group"), runs, [{g.name: g.after for g in r.groups} for r in results], 0),
        _across("Replicas short at the end", workload, runs, short, 0),
    ]


@require_GET
@explains_refusals
def runs(request: HttpRequest) -> HttpResponse:
    wanted = Run.objects.filter(pk__in=map(number_in, request.GET.getlist("run")[:50]))
    chosen = list(wanted.select_related("snapshot__cluster").order_by("id"))
    if not 2 <= len(chosen) <= MOST_RUNS:
        messages.warning(request, f"Tick from two to {MOST_RUNS} runs to compare.")
        return redirect("runs")
    done = [run for run in chosen if run.succeeded]
    views = views_of(request, _run_tables(done), links_into(done[-1].snapshot)) if done else []
    context = {"title": "Compare runs", "runs": chosen, "waiting": any(run.is_active for run in chosen)}
    return render_tables(request, "runs/compare.html", context, views)
