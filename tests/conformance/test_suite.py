"""The suite's own parts: its generators are stable, its cases are rich, and its checks can fail."""

import json
import lzma

import pytest

from conformance.bench import large_cluster
from conformance.bench.subject import generated
from conformance.casefile import committed, read_case
from conformance.checks import difference
from conformance.cli import main
from conformance.generator.basic import Generator
from conformance.generator.extended import ExtendedGenerator
from conformance.objects import listed
from conformance.runs import omission


@pytest.fixture(scope="module")
def cases():
    return [read_case(path) for path in committed()]


def test_each_seed_still_generates_its_committed_probes(cases):
    for case in cases:
        generator = (ExtendedGenerator if case.get("generator") == "extended" else Generator)(case["seed"])

        assert generator.scheduler_config() == case["schedulerConfig"]
        drawn = {pod["metadata"]["name"]: pod for pod, _ in generator.all_probes()}
        assert all(probe["manifest"] == drawn[probe["manifest"]["metadata"]["name"]] for probe in case["probes"])


def test_the_extended_cases_reach_the_rarer_verdicts(cases):
    extended = [case for case in cases if case.get("generator") == "extended"]
    messages = " ".join(f"{p['reasons']} {p.get('message')}" for case in extended for p in case["probes"])
    pending = [pod for case in extended for pod in case["pending"]]

    for reason in (
        "no available disk",
        "exceed max volume count",
        "enough free storage",
        "scheduler-enforced",
        "not found",
    ):
        assert reason in messages
    assert any("node" in pod for pod in pending)
    assert any(pod["feasible"] and "node" not in pod for pod in pending)


FITS = {"feasible": ["a"], "reasons": {"Too many pods": 1}, "scores": {"a": {"ImageLocality": 5}}, "node": "a"}
FULL = {
    "feasible": [],
    "reasons": {},
    "scores": {},
    "message": "0/1 nodes.",
    "preemption": {"node": "a", "victims": ["x/y"]},
}
A, B = {"fits": True, "scores": {"ImageLocality": 5}}, {"fits": False, "reasons": ["Too many pods"]}
DIFFERENCES = {
    "same": (FITS, {"node": "a", "nodes": {"a": A, "b": B}}, None),
    "feasible": (FITS, {"node": "a", "nodes": {"a": A, "b": A}}, "feasible"),
    "reasons": (FITS, {"node": "a", "nodes": {"a": A, "b": B | {"reasons": ["Insufficient cpu"]}}}, "reasons"),
    "scores": (FITS, {"node": "a", "nodes": {"a": A | {"scores": {}}, "b": B}}, "scores on a"),
    "nomination": (FITS, {"node": "b", "nodes": {"a": A, "b": B}}, "node"),
    "message": (FULL, {"nodes": {}, "message": "0/2 nodes.", "preemption": FULL["preemption"]}, "message"),
    "victims": (FULL, {"nodes": {}, "message": "0/1 nodes.", "preemption": {"node": "a", "victims": []}}, "preemption"),
}


@pytest.mark.parametrize(("real", "got", "expected"), DIFFERENCES.values(), ids=list(DIFFERENCES))
def test_each_kind_of_difference_is_noticed(real, got, expected):
    found = difference(real, got, set())

    assert (found and found.partition(":")[0]) == expected


def test_an_empty_journal_does_not_pass():
    assert "missing" in omission([], large_cluster.release(20), {})


def test_a_disagreement_is_printed_and_fails_the_command(cases, tmp_path, capsys):
    pod, allowed = next(iter(cases[0]["evictable"].items()))
    path = tmp_path / "case.json.xz"
    path.write_bytes(lzma.compress(json.dumps(cases[0] | {"evictable": {pod: not allowed}}).encode()))

    assert main(["check", "evictable", str(path)]) == 1
    assert capsys.readouterr().out.endswith("0 passed, 1 failed\n")


BAD_INPUT = {
    "no such case": (["check", "fit", "absent.json.xz"], "absent.json.xz: cannot be read as a case"),
    "no such situation": (["check", "answers", "zzz"], "no situation's name starts with"),
    "no such task": (["bench", "shedule"], "Did you mean 'schedule'?"),
    "no trace": (["bench", "--alibaba", "absent"], "Give the folder that holds"),
    "no binaries": (["record", "out", "1"], "KUBE_BIN is not set"),
}


@pytest.mark.parametrize(("arguments", "message"), BAD_INPUT.values(), ids=list(BAD_INPUT))
def test_bad_input_is_explained(arguments, message, capsys, monkeypatch):
    monkeypatch.delenv("KUBE_BIN", raising=False)

    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_the_benchmarks_dump_is_as_kubectl_prints_it(tmp_path):
    subject = generated(20, tmp_path)

    assert subject.snapshot.read_text() == json.dumps(listed(large_cluster.cluster(20)), indent=4)


def test_the_benchmark_runs_on_a_dump_given_by_path(tmp_path, capsys):
    dump = generated(30, tmp_path).snapshot

    assert main(["bench", "schedule", "--snapshot", str(dump)]) == 0
    assert capsys.readouterr().out.startswith("schedule: placed 60, pending 0, pods/s ")
