"""Gathers objects from any number of files, each object once, and makes the Snapshot."""

from __future__ import annotations

import gc
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import msgspec

from simulator.ingest.gaps import gaps, some_of
from simulator.kube.decode import decode_object, decode_pod
from simulator.kube.kinds import is_kept
from simulator.kube.meta import Json, KubeObject, Part, Time, parse_document
from simulator.kube.pod import Pod
from simulator.kube.redact import READ_CONFIG_MAPS
from simulator.kube.shape import ShapeTable
from simulator.kube.snapshot import Snapshot
from simulator.limits import limits


@contextmanager
def collection_paused() -> Iterator[None]:
    """Loading makes millions of objects and no cycles; searching them for some takes a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Name(Part):
    name: Any = None


class _Named(Part):
    metadata: _Name | None = None


class _Heartbeat(Part):
    last_heartbeat_time: Time | None = None
    last_transition_time: Time | None = None


class _NodeInfo(Part):
    kubelet_version: str = ""


class _NodeReport(Part):
    conditions: tuple[_Heartbeat, ...] = ()
    node_info: _NodeInfo = msgspec.field(default_factory=_NodeInfo)


class _ReportingNode(Part):
    status: _NodeReport = msgspec.field(default_factory=_NodeReport)


class Collector:
    def __init__(self) -> None:
        self.limits = limits()
        self.kinds: set[str] = set()
        self.warnings: set[str] = set()
        self.times: list[datetime] = []
        """When the dumps themselves say that they were taken."""
        self.all_namespaces = False
        """Whether a dump is known to cover them all."""
        self.versions: list[str] = []
        self.node_templates: dict[str, KubeObject] = {}
        self._pods: dict[str, Pod] = {}
        self._objects: defaultdict[str, dict[str, KubeObject]] = defaultdict(dict)
        self._shapes = ShapeTable()
        self._differing: set[str] = set()
        self._count = 0

    def add(self, kind: str, api_version: str, raw: Json) -> None:
        self._count += 1
        if self._count > self.limits.max_objects:
            raise self.limits.refusal("max_objects", "objects")
        if not is_kept(kind, api_version):
            return
        if len(raw) > self.limits.max_object_bytes:
            raise self.limits.refusal("max_object_bytes", f"bytes in one {kind}")
        if kind == "Pod":
            self._keep(kind, self._pods, decode_pod(raw, self._shapes))
            if len(self._pods) > self.limits.max_pods:
                raise self.limits.refusal("max_pods", "pods")
        elif kind != "ConfigMap" or _is_read_config_map(raw):
            self._keep(kind, self._objects[kind], decode_object(kind, raw, api_version))
            if kind == "Node" and len(self._objects[kind]) > self.limits.max_nodes:
                raise self.limits.refusal("max_nodes", "nodes")

    def _keep(self, kind: str, kept: dict[str, Any], new: Pod | KubeObject) -> None:
        old = kept.setdefault(new.key, new)
        if old is new or bytes(old.raw) == bytes(new.raw):
            return
        old_rank, new_rank = _rank(old), _rank(new)
        if old_rank[0] != new_rank[0] or (not new_rank[0] and old_rank != new_rank):
            self._differing.add(f"{kind} {new.key}")
        if new_rank > old_rank:
            kept[new.key] = new

    def snapshot(self) -> Snapshot:
        pods = [self._pods[key] for key in sorted(self._pods)]
        objects = {kind: [kept[key] for key in sorted(kept)] for kind, kept in sorted(self._objects.items())}
        kinds = frozenset(self.kinds | set(objects) | ({"Pod"} if pods else set()))
        reports = list(_reports(objects.get("Node", [])))
        kubelets = Counter(sorted(filter(None, (report.node_info.kubelet_version for report in reports))))
        warnings = sorted(self.warnings)
        if self._differing:
            warnings.append(
                f"Some objects appear more than once, with different contents ({some_of(self._differing)}). The"
                " highest resourceVersion of each is used; check that the files are of one cluster at one time."
            )
        return Snapshot(
            pods=pods,
            objects=objects,
            kinds=kinds,
            taken_at=_latest(self.times or _times(pods, objects, reports)),
            kubernetes_version=max(self.versions, default="") or max(kubelets, key=kubelets.__getitem__, default=""),
            warnings=(*warnings, *gaps(pods, objects, kinds, self.all_namespaces)),
            node_templates=dict(sorted(self.node_templates.items())),
        )


def _is_read_config_map(raw: Json) -> bool:
    try:
        meta = msgspec.json.decode(raw, type=_Named).metadata
    except msgspec.ValidationError:
        return False
    return meta is not None and isinstance(meta.name, str) and meta.name in READ_CONFIG_MAPS


def _rank(copy: Pod | KubeObject) -> tuple[int, bytes]:
    """Of two copies the higher wins, whichever came first."""
    document = copy.document()
    version = str(document["metadata"].get("resourceVersion", ""))
    return int(version) if version.isdecimal() and len(version) < 30 else 0, msgspec.json.encode(
        document, order="sorted"
    )


def _reports(nodes: list[KubeObject]) -> Iterator[_NodeReport]:
    for node in nodes:
        try:
            yield msgspec.json.decode(node.raw, type=_ReportingNode).status
        except msgspec.ValidationError:
            try:
                yield msgspec.convert(parse_document(node.raw), _ReportingNode).status
            except msgspec.ValidationError:  # these fields only date the dump
                continue


def _times(
    pods: list[Pod], objects: dict[str, list[KubeObject]], reports: list[_NodeReport]
) -> Iterator[datetime | None]:
    """Deletion timestamps are left out: they lie in the future."""
    yield from {pod.created for pod in pods} | {pod.started for pod in pods}
    yield from (kept.metadata.creation_timestamp for of_kind in objects.values() for kept in of_kind)
    for report in reports:
        for condition in report.conditions:
            yield from (condition.last_heartbeat_time, condition.last_transition_time)


def _latest(times: Iterable[datetime | None]) -> datetime | None:
    # Go writes an unset time as the year 1.
    latest = max((time for time in times if time and 1970 < time.year < 9999), default=None)
    return latest.astimezone(UTC) if latest else None
