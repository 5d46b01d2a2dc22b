"""What a benchmark runs on, and how one command on it is measured."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import textwrap
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from conformance.bench import alibaba, large_cluster
from conformance.objects import scenario
from conformance.product import Finished, Product, ProductError, command
from simulator.kube.meta import Document


@dataclass(frozen=True, slots=True)
class Subject:
    snapshot: Path
    scenario: Path
    """The pods to schedule."""
    must_place: int | None = None
    """How many of them fit, where that is known."""


@dataclass(frozen=True, slots=True)
class Timed:
    answer: Document
    wall_seconds: float
    cpu_seconds: float
    peak_mib: int


def generated(nodes: int, folder: Path) -> Subject:
    """Written once, then reused."""
    release = large_cluster.release(nodes)
    subject = Subject(folder / "snapshot.json", folder / "scenario.json", sum(w["spec"]["replicas"] for w in release))
    if not subject.scenario.exists():
        _write(subject, large_cluster.cluster(nodes), scenario({"apply": {"manifests": release}}))
    return subject


def from_trace(trace: Path, folder: Path) -> Subject:
    subject = Subject(folder / "snapshot.json", folder / "scenario.json")
    _write(subject, list(alibaba.cluster(trace)), scenario())
    return subject


def from_dump(snapshot: Path, folder: Path) -> Subject:
    """Any dump, with the generated cluster's release less the pods that need that cluster's own pool."""
    nodes = Product()("inspect", snapshot=snapshot)["nodes"]
    release = large_cluster.release(nodes, [style for style in large_cluster.STYLES if style != "memory-pool"])
    subject = Subject(snapshot, folder / "scenario.json")
    folder.mkdir(parents=True, exist_ok=True)
    subject.scenario.write_text(json.dumps(scenario({"apply": {"manifests": release}})))
    return subject


def _write(subject: Subject, objects: Iterable[Document], steps: Document) -> None:
    """As kubectl prints it, but an object at a time: a child's peak memory starts from this process's."""
    subject.snapshot.parent.mkdir(parents=True, exist_ok=True)
    with subject.snapshot.open("w") as out:
        out.write('{\n    "apiVersion": "v1",\n    "kind": "List",\n    "items": [')
        for i, obj in enumerate(objects):
            out.write(("," if i else "") + "\n" + textwrap.indent(json.dumps(obj, indent=4), " " * 8))
        out.write("\n    ]\n}")
    subject.scenario.write_text(json.dumps(steps))  # last, so that its presence means a whole snapshot


def timed(verb: str, /, *flags: str, **files: Document | Path) -> Timed:
    """Run the product in a process of its own. Each keyword becomes `--keyword FILE`."""
    spent: list[tuple[float, float, int]] = []

    def run(arguments: list[str]) -> Finished:
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            start = time.perf_counter()
            try:
                process = subprocess.Popen([*command(), *arguments], stdout=out, stderr=err)
            except OSError as error:
                raise ProductError(str(error)) from None
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            peak = usage.ru_maxrss >> (20 if os.uname().sysname == "Darwin" else 10)
            spent.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak))
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(arguments, process.returncode, out.read(), err.read())

    answer = Product(run)(verb, *flags, **files)
    return Timed(answer, *spent[0])
