"""A result in a sentence or two that can go into a ticket."""

from __future__ import annotations

from collections import Counter
from itertools import zip_longest

from simulator.scenario.collect import share_kept
from simulator.scenario.result import Outcome, RunResult
from simulator.scenario.words import HOURS_PER_MONTH, a_month, counted, listed, money, sentence

_MOST_HEADLINES = 3


def reaching_zero(result: RunResult) -> list[str]:
    return [each.workload for each in result.availability if not share_kept(each)]


def judge(result: RunResult) -> tuple[Outcome, str]:
    problems, cautions = _problems(result), _cautions(result)
    failed = [check.message for check in result.expectations if not check.passed]
    facts, headlines = _facts(result, bool(problems)), _headlines(result)
    if not (facts or problems):
        facts = _when_nothing_moved(result, headlines)
    headlines = [each for each in headlines if each not in facts]
    parts = [*problems[:2], facts, _own_saving(result), *headlines, *cautions]
    if failed:
        parts.append(f"Fails on {listed(failed, 2)}")
    outcome: Outcome = "problem" if problems or failed else "warning" if cautions else "ok"
    return outcome, " ".join(sentence(part) for part in parts if part)


def _when_nothing_moved(result: RunResult, headlines: list[str]) -> str:
    """The last step's own words, unless it had nothing to say and an earlier one did."""
    if not result.steps:
        return "Nothing changes"
    last = result.steps[-1]
    return last.summary if last.headline or not headlines else ""


def _headlines(result: RunResult) -> list[str]:
    """Each is true as its step ends. Later steps use up room that was counted, and change what holds a node."""
    said = []
    for step, following in zip_longest(result.steps, result.steps[1:]):
        if following and step.step == "capacity":
            said.append(f"Before the {following.step} step, {step.headline[:1].lower()}{step.headline[1:]}")
        elif step.headline and not (following and step.step == "scaleDown"):
            said.append(step.headline)
    return list(dict.fromkeys(said))[:_MOST_HEADLINES]


def _problems(result: RunResult) -> list[str]:
    problems = [step.problem for step in result.steps if step.problem][:1]
    stalled = [each for each in result.rollouts if each.stalled]
    if stalled:
        first, others = stalled[0], f" (and {len(stalled) - 1:,} more)" * (len(stalled) > 1)
        where = f"{first.updated} of {first.wanted}"
        problems.append(f"The rollout of {first.workload}{others} stalls at {where}: {_cause(first.reason)}")
    rolling = {each.workload for each in stalled}
    if pending := [each for each in result.pending if not each.pending_before and each.workload not in rolling]:
        workloads = [name for name, _ in Counter(each.workload for each in pending).most_common()]
        cause = _cause(next(each.message for each in pending if each.workload == workloads[0]))
        whose = f". For {workloads[0]}" * (len({_kinds_of_cause(each.message) for each in pending}) > 1)
        problems.append(f"{counted(len(pending), 'pod')} of {listed(workloads, 2)} cannot start{whose}: {cause}")
    if stranded := list(dict.fromkeys(each.workload for each in result.stranded)):
        problems.append(
            f"On dead nodes, so not running: {counted(len(result.stranded), 'pod')} of {listed(stranded, 2)}"
        )
    lost = {each.workload for each in result.lost if each.what == "pod"}
    gone = (each for each in result.availability if not each.after and not share_kept(each))
    if down := [each.workload for each in gone if each.workload not in lost]:
        problems.insert(1, f"Down, with no ready replica left: {listed(down, 2)}")
    return problems


def _cause(message: str) -> str:
    return message.partition(" nodes are available: ")[2] or message


def _kinds_of_cause(message: str) -> frozenset[str]:
    return frozenset(part.lstrip("0123456789 ") for part in _cause(message).rstrip(".").split(", "))


def _facts(result: RunResult, troubled: bool) -> str:
    summary, facts = result.summary, []
    if new := summary.placed - sum(each.to is not None for each in result.evictions):
        facts.append(f"{counted(new, 'pod')} placed")
    if summary.evicted:
        rescheduled = "all" if summary.rescheduled == summary.evicted else f"{summary.rescheduled:,}"
        facts.append(f"{counted(summary.evicted, 'pod')} evicted and {rescheduled} rescheduled")
    if summary.nodes_added:
        groups = listed([f"{count} in {name}" for name, count in result.scale_up.items()])
        facts.append(f"{counted(summary.nodes_added, 'node')} added" + f" ({groups})" * bool(groups))
    if summary.nodes_removed:
        facts.append(f"{counted(summary.nodes_removed, 'node')} removed")
    if summary.cost_before is not None and summary.cost_after not in (None, summary.cost_before):
        change = ((summary.cost_after or 0) - summary.cost_before) * HOURS_PER_MONTH
        facts.append(f"{money(abs(change))} a month {'more' if change > 0 else 'saved'}")
    return "It fits: " * (bool(facts) and not troubled) + ", ".join(facts)


def _own_saving(result: RunResult) -> str:
    """Nodes that could go anyway are not to the credit of the steps that follow."""
    summary, first = result.summary, next(iter(result.steps), None)
    anyway = first.data["savingPerHour"] if first and first.step == "scaleDown" else None
    if not anyway or summary.cost_before is None or summary.cost_after is None:
        return ""
    rest = round(summary.cost_before - summary.cost_after - anyway, 4)
    if not (rest or any(step.step == "scaleDown" for step in result.steps[1:])):
        return ""
    later = f"save another {a_month(rest)}" if rest > 0 else f"cost {a_month(-rest)}" if rest else "save nothing"
    return f"The first scale-down alone saves {a_month(anyway)} a month, and the steps after it {later}"


def _cautions(result: RunResult) -> list[str]:
    summary, cautions = result.summary, []
    if summary.lost:
        cautions.append(f"Lost for good: {listed([each.pod for each in result.lost if each.what == 'pod'], 2)}")
    if blips := [each.workload for each in result.availability if each.after and not share_kept(each)]:
        cautions.append(f"Briefly without a ready replica: {listed(blips, 2)}")
    if bounced := [
        each.workload for each in result.evictions if each.cause == "descheduler" and each.to == each.source
    ]:
        cautions.append(f"Descheduled pods go back to the node they left: {listed(list(dict.fromkeys(bounced)), 2)}")
    if summary.pending_before:
        cautions.append(f"Still pending, as in the snapshot: {counted(summary.pending_before, 'pod')}")
    if result.not_modelled:
        cautions.append(f"Not modelled: {counted(len(result.not_modelled), 'thing')} that could change this")
    return cautions
