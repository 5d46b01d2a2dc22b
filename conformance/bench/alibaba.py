"""Alibaba's GPU trace as an empty cluster with every pod pending. A GPU share counts as a whole GPU."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from pathlib import Path

from conformance.objects import GPU, HOST, make
from simulator.errors import InputError
from simulator.kube.meta import Document

NODES, PODS = "openb_node_list_all_node.csv", "openb_pod_list_default.csv"


def rows(path: Path, *columns: str) -> list[dict[str, str]]:
    fix = f"Give the folder that holds {NODES} and {PODS}."
    try:
        table = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot be read: {error}", source=str(path), fix=fix) from None
    if missing := {"cpu_milli", "memory_mib", *columns} - set(table.fieldnames or ()):
        raise InputError(f"lacks the columns {', '.join(sorted(missing))}", source=str(path), fix=fix)
    return list(table)


def amounts(row: dict[str, str], gpus: str) -> Document:
    return {"cpu": f"{row['cpu_milli']}m", "memory": f"{row['memory_mib']}Mi"} | (
        {GPU: row[gpus]} if int(row[gpus]) else {}
    )


def cluster(trace: Path) -> Iterator[Document]:
    for row in rows(trace / NODES, "sn", "gpu", "model"):
        room = amounts(row, "gpu") | {"pods": "110"}
        labels = {HOST: row["sn"]} | ({"gpu-model": row["model"]} if row["model"] else {})
        status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
        yield make("Node", row["sn"], labels=labels, spec={}, status=status)
    for row in rows(trace / PODS, "name", "num_gpu", "qos"):
        wanted = amounts(row, "num_gpu")
        container = {"name": "main", "image": "task", "resources": {"requests": wanted, "limits": wanted}}
        yield make(
            "Pod",
            row["name"],
            "default",
            {"qos": row["qos"]},
            spec={"containers": [container]},
            status={"phase": "Pending"},
        )
