"""Runs a scenario's steps on a snapshot."""

from __future__ import annotations

import gc
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

from simulator.analysis.caveats import caveats
from simulator.analysis.duration import duration_of, one_after_another
from simulator.analysis.history import History
from simulator.analysis.verdict import Verdict
from simulator.cluster.journal import journal as read_journal
from simulator.controllers.manager import open_simulation
from simulator.controllers.provisioning.plugins import ScaleUpOptions
from simulator.controllers.provisioning.scale_up import scale_up
from simulator.controllers.workloads.rollouts import wait_for_deadlines
from simulator.cores import shared_out
from simulator.engine.simulation import Simulation
from simulator.errors import within
from simulator.kube.meta import Document
from simulator.kube.release_choice import followed, release_assumptions
from simulator.kube.snapshot import Snapshot
from simulator.nodegroups.offerings import total_price
from simulator.progress import Progress, no_progress, reporting
from simulator.scenario.collect import collect
from simulator.scenario.fit_recorder import FitRecorder
from simulator.scenario.node_states import Baseline
from simulator.scenario.passing import judge
from simulator.scenario.result import Backlog, RunResult, StepResult, Variant
from simulator.scenario.schema import GENERATED, Scenario
from simulator.scenario.step import Context
from simulator.scenario.sweep import (
    Case,
    as_sweep,
    cases_of,
    is_about_speed,
    merged,
    shared_steps,
    value_cases,
    variant_of,
)
from simulator.scenario.timeline import lanes_of

DEFAULT_DETAIL = 2_000
RARE_COLLECTIONS = (100_000, 50, 100)
_FEWEST_VARIANTS_EACH = 16
Journal = Callable[[Document], object]


@contextmanager
def rare_collections() -> Iterator[None]:
    """The collector would walk the whole snapshot again and again, to find next to nothing."""
    thresholds = gc.get_threshold()
    gc.set_threshold(*RARE_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


class _Run:
    """A cluster on which what was pending has been scheduled, ready for steps."""

    def __init__(self, snapshot: Snapshot, scenario: Scenario, progress: Progress, detail: int) -> None:
        self._scenario, self._progress, self._detail = scenario, progress, detail
        with within(field="spec"):
            self.sim = open_simulation(snapshot, scenario.spec)
        with reporting(progress, 0, "Scheduling what is pending"):
            self._backlog = _clear_backlog(self.sim) if scenario.spec.backlog_apart else None
            self._start = len(self.sim.cluster.log) if self._backlog else 0
            self._baseline, self._recorder = Baseline(self.sim), FitRecorder(self.sim, detail)
            self.sim.queue.watch = self._recorder if detail else None
            self.sim.settle()
        self.sim.clock.is_on = True

    def take_steps(self, case: Case, done: Sequence[StepResult], end: int, announce: bool) -> list[StepResult]:
        """The results of the first `end` steps, of which those `done` have been taken already."""
        steps, results = case.scenario.steps, list(done)
        for position, step in enumerate(steps[len(done) : end], len(done)):
            activity = f"Step {position + 1} of {len(steps)}: {step.title}"
            self._recorder.begin_step(position + 1)
            share, span = position / len(steps), 0.95 / len(steps)
            announced = reporting(self._progress, share, activity, span) if announce else nullcontext()
            context = Context(self.sim, case.nodes(self.sim), not position, self._detail > 0, bool(self._backlog))
            is_generated = GENERATED in self._scenario.metadata.annotations
            start = len(self.sim.cluster.log)
            with within(field="" if is_generated else f"spec.steps[{position}].{step.key}"), announced:
                results.append(step.run(context))
                if position == len(steps) - 1:  # before that, a later step may still make room
                    wait_for_deadlines(self.sim)
            results[-1].step, results[-1].duration = step.key, duration_of(self.sim.cluster.log[start:])
        return results

    def branch(self) -> tuple[list[StepResult], list[Case]]:
        """Takes the steps that a sweep's variants share. Returns their results, and the variants."""
        with reporting(self._progress, 0, "Taking the steps that all variants share"):
            shared = self.take_steps(Case("", self._scenario), (), shared_steps(self._scenario), announce=False)
        return shared, cases_of(self.sim, self._scenario)

    def play(self, case: Case, done: Sequence[StepResult] = (), announce: bool = True) -> tuple[RunResult, Verdict]:
        results = self.take_steps(case, done, len(case.scenario.steps), announce)
        sim, history = self.sim, History(self.sim, self._start)
        with reporting(self._progress, 0.99, "Explaining the result") if announce else nullcontext():
            result, snapshot = collect(sim, history, self._baseline, self._detail), sim.cluster.snapshot
        result.scenario, result.snapshot_time = self._scenario.metadata.name, snapshot.taken_at
        result.backlog, result.kubernetes = self._backlog, followed(sim.cluster.release)
        result.steps, result.fit = results, self._recorder.fits + result.fit
        result.duration = one_after_another([each.duration for each in results if each.duration])
        result.summary.seconds = result.duration.seconds
        if self._backlog:  # an assumption is noted only once
            result.assumptions = History(sim).assumptions
        if self._detail:
            result.lanes = lanes_of(history, results)
            result.warnings = [*snapshot.warnings, *sim.fleet.warnings(), *sim.clock.timings.warnings()]
            result.assumptions += sim.fleet.assumptions(sim.cluster.nodes) + release_assumptions(sim.cluster.release)
        return result, judge(sim, result, caveats(sim, history), self._scenario.spec.expect)


def _branches(
    snapshot: Snapshot, scenario: Scenario, progress: Progress, detail: int
) -> tuple[list[Case], Callable[[Case], tuple[_Run, list[StepResult]]]]:
    """A sweep's variants, and for each the run that it goes on from, with the steps that that has taken."""
    assert scenario.spec.sweep
    if scenario.spec.sweep.varies_kubernetes:
        return value_cases(scenario), lambda case: (_Run(snapshot, case.scenario, progress, detail), [])
    run = _Run(snapshot, scenario, progress, detail)
    shared, cases = run.branch()
    return cases, lambda case: (run, shared)


def _clear_backlog(sim: Simulation) -> Backlog | None:
    if not (waiting := len(sim.cluster.pending())):
        return None
    groups = [each.name for each in sim.fleet.groups().values() if sim.fleet.shows_autoscaler(each)]
    sim.settle()
    added = scale_up(sim, ScaleUpOptions.of(sim.cluster, groups=groups)) if groups else {}
    by_group = dict(sorted(Counter(each.group for each in added.values()).items()))
    return Backlog(waiting - len(sim.cluster.pending()), by_group, total_price(each.price for each in added.values()))


def run_scenario(
    snapshot: Snapshot,
    scenario: Scenario,
    *,
    progress: Progress = no_progress,
    detail: int = DEFAULT_DETAIL,
    journal: Journal | None = None,
    variants: Sequence[Variant] | None = None,
) -> RunResult:
    """`detail` is about how many rows of per-node fit to keep for each step. `journal` is given each change.

    A sweep's `variants` may have been run elsewhere, by `run_variants`; all of them, in any order.
    """
    start = time.perf_counter()
    with rare_collections():
        if scenario.spec.sweep:
            if variants is None:
                variants = run_variants(snapshot, scenario, progress=lambda share, text: progress(0.95 * share, text))
            cases, branch = _branches(
                snapshot, scenario, lambda *_: progress(0.95, "Looking into the worst"), max(1, detail)
            )
            ranked = merged(variants, [case.name for case in cases], is_about_speed(scenario.spec.sweep.field))
            run, shared = branch(worst := next(case for case in cases if case.name == ranked[0].name))
            result, verdict = run.play(worst, shared)
            as_sweep(result, verdict, scenario.spec.sweep, ranked)
        else:
            run = _Run(snapshot, scenario, progress, max(1, detail))
            result, _ = run.play(Case("", scenario))
    result.seconds.simulate = round(time.perf_counter() - start, 4)
    for entry in read_journal(run.sim.cluster) if journal else ():
        assert journal
        journal(entry)
    return result


def variant_names(snapshot: Snapshot, scenario: Scenario, progress: Progress = no_progress) -> list[str]:
    assert scenario.spec.sweep
    if scenario.spec.sweep.each == "value":
        return [case.name for case in value_cases(scenario)]
    with rare_collections():
        return [case.name for case in _Run(snapshot, scenario, progress, detail=0).branch()[1]]


def run_variants(
    snapshot: Snapshot, scenario: Scenario, names: Sequence[str] | None = None, *, progress: Progress = no_progress
) -> list[Variant]:
    """Some variants of a sweep, or all. Each starts from the same state, so any split gives the same answers."""
    with rare_collections():
        count, play_one = _players(snapshot, scenario, names, progress)

        def variant(position: int) -> Variant:
            with play_one(position) as played:
                return variant_of(played.name, played.result, played.verdict)

        variants = []
        for done in shared_out(variant, range(count), most=count // _FEWEST_VARIANTS_EACH):
            variants.append(done)
            progress(len(variants) / count, f"Tried {done.name} ({len(variants)} of {count})")
        return variants


class Played(NamedTuple):
    name: str
    sim: Simulation
    """As the run left it, until the next is asked for."""
    result: RunResult
    verdict: Verdict


def play(
    snapshot: Snapshot, scenario: Scenario, names: Collection[str] | None = None, progress: Progress = no_progress
) -> Iterator[Played]:
    """The scenario without its details, or some or all variants of its sweep."""
    if not scenario.spec.sweep:
        run = _Run(snapshot, scenario, progress, detail=0)
        yield Played("", run.sim, *run.play(Case("", scenario)))
        return
    count, play_one = _players(snapshot, scenario, names, progress)
    for position in range(count):
        with play_one(position) as played:
            yield played


def _players(
    snapshot: Snapshot, scenario: Scenario, names: Collection[str] | None, progress: Progress
) -> tuple[int, Callable[[int], AbstractContextManager[Played]]]:
    """How many variants have these names, and what plays one of them in a fork."""
    share = 0.0
    cases, branch = _branches(snapshot, scenario, lambda _, text: progress(share, text), detail=0)
    wanted = None if names is None else set(names)
    cases = [case for case in cases if wanted is None or case.name in wanted]

    @contextmanager
    def play_one(position: int) -> Iterator[Played]:
        nonlocal share
        share, case = position / len(cases), cases[position]
        run, shared = branch(case)
        with run.sim.cluster.fork():
            with reporting(progress, share, f"Trying {case.name} ({position + 1} of {len(cases)})"):
                played = Played(case.name, run.sim, *run.play(case, shared, announce=False))
            yield played

    return len(cases), play_one
