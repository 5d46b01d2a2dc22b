"""Finds the objects in each shape of dump, and what the dump says about itself."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from simulator.errors import InputError
from simulator.ingest.collect import Collector
from simulator.ingest.jsontext import check_structure
from simulator.kube.decode import convert, decode_object, field_error
from simulator.kube.kinds import KINDS, is_kept
from simulator.kube.meta import Json, Part, Time, parse_document
from simulator.limits import PastLimit

T = TypeVar("T")

# Reading the kind off an object's first line spares a pass over all of it.
_OPENING = re.compile(rb'\{\s*"apiVersion":\s*"([\w./-]+)",\s*"kind":\s*"(\w+)"')
_SIMULATOR_KEYS = {
    "pods": "Pod", "nodes": "Node", "pvs": "PersistentVolume", "pvcs": "PersistentVolumeClaim",
    "storageClasses": "StorageClass", "priorityClasses": "PriorityClass", "namespaces": "Namespace",
}  # fmt: skip
_FILE_NAMES = {kind.plural: name for name, kind in reversed(KINDS.items())} | {
    "pvs": "PersistentVolume", "pvcs": "PersistentVolumeClaim", "resourcequota": "ResourceQuota",
}  # fmt: skip
del _FILE_NAMES["configmaps"]  # a support bundle's folder of this name holds reports, not objects
_UPCOMING = "cluster-autoscaler.k8s.io/upcoming-node"
_NULL = Raw(b"null")


class _Head(Part):
    kind: str | None = None
    api_version: str | None = None
    metadata: Raw = _NULL


class _Paging(Part):
    next_page: str | None = msgspec.field(default=None, name="continue")
    resource_version: Any = None


class _Version(Part):
    git_version: str = ""


class _DumpInfo(Part):
    """What `whatif snapshot` says about its own dump."""

    taken_at: Time | None = None
    warnings: tuple[str, ...] = ()


class _Top(_Head):
    """The outer fields of every format, side by side."""

    items: list[Raw] | None = None
    node_list: Raw = msgspec.field(default=Raw(), name="NodeList")
    nodes: Raw = Raw()
    pods: Raw = Raw()
    info: Raw = Raw()
    server_version: Raw = Raw()
    git_version: Any = None
    message: Any = None


class _HostedPods(msgspec.Struct, rename="pascal"):
    node: Raw
    pods: list[Raw] | None = None


class _AutoscalerSnapshot(msgspec.Struct, rename="pascal"):
    node_list: list[_HostedPods] | None = None
    template_nodes: dict[str, _HostedPods] | None = None
    unscheduled_pods_can_be_scheduled: list[Raw] | None = None
    start_timestamp: Time | None = None
    error: str = ""


def _decode(raw: Json, wanted: type[T]) -> T:
    try:
        return msgspec.json.decode(raw, type=wanted)
    except msgspec.ValidationError as error:
        raise field_error(error) from None


def _opens_with(raw: Json, bracket: bytes) -> bool:
    return memoryview(raw)[:1] == bracket


def kind_by_name(file: str) -> str:
    """Older support bundles hold bare arrays, in files such as nodes.json and pods/default.json."""
    path = PurePosixPath(file)
    names = [path.name.partition(".")[0].removesuffix("-errors"), path.parent.name]
    if path.parent.parent.name == "cluster-resources":  # the file is named after a namespace, which may be "jobs"
        del names[0]
    return next((kind for name in names if (kind := _FILE_NAMES.get(name.replace("-", "").lower()))), "")


class DumpReader:
    def __init__(self, collector: Collector, advance: Callable[[float], None]) -> None:
        self._collector, self._advance = collector, advance
        self._pages: dict[tuple[str, str], dict[bool, str]] = {}
        self._file = ""
        self.complaints: dict[str, str] = {}
        """The first error that kubectl or the API server left in each file."""

    def read(self, document: Json, file: str) -> bool:
        """Whether the document is of a known format."""
        self._file = file
        if _opens_with(document, b"["):
            return self._array(_decode(document, list[Raw]))
        if not _opens_with(document, b"{"):
            return False
        top = _decode(document, _Top)
        kind, api_version = top.kind or "", top.api_version or ""
        if kind == "Status":
            self.complain(file, str(top.message)[:300])
            return False
        if (api_version, kind) == ("whatif/v1", "DumpInfo"):
            info = _decode(document, _DumpInfo)
            self._collector.times += filter(None, [info.taken_at])
            self._collector.warnings.update(info.warnings)
            self._collector.all_namespaces = True
        elif kind.endswith("List") or (top.items is not None and not kind):
            self._list(top, kind.removesuffix("List"))
        elif kind == "Table":
            raise InputError("is a table of columns, not whole objects", fix="Export with kubectl get -o json.")
        elif kind:
            self._collector.add(kind, api_version, document)
            return top.metadata != _NULL and not api_version.startswith("whatif/")
        elif top.node_list:
            check_structure(memoryview(document), self._collector.limits, list_depth=4)
            self._autoscaler(_decode(document, _AutoscalerSnapshot))
        elif top.nodes and top.pods and (_opens_with(top.nodes, b"[") or top.nodes == _NULL):
            self._simulator(_decode(document, dict[str, Raw]))
        elif api_version and top.metadata != _NULL:
            raise _kind_missing()
        else:
            return self._version(top)
        return True

    def complain(self, file: str, complaint: str) -> None:
        self.complaints.setdefault(file, complaint)
        self._collector.warnings.add(f"{file}: part of the export failed, so objects may be missing: {complaint}")

    def finish(self) -> None:
        for (kind, _), files in self._pages.items():
            if False not in files:
                self._collector.warnings.add(
                    f"{files[True]}: the list of {kind or 'object'}s is only some of its pages (it has a continue"
                    " token), so every answer lacks the rest. Export with kubectl get, which fetches all pages."
                )

    def _list(self, top: _Top, kind: str) -> None:
        api_version = (top.api_version or "") if kind else ""
        if kind and not is_kept(kind, api_version):
            return
        if kind and kind != "ConfigMap":
            self._collector.kinds.add(kind)
        paging = _decode(top.metadata, _Paging) if _opens_with(top.metadata, b"{") else _Paging()
        # The pages of one list share a resourceVersion, and only the last has no token.
        self._pages.setdefault((kind, str(paging.resource_version)), {})[bool(paging.next_page)] = self._file
        self._items(top.items or [], "items", kind, api_version)

    def _array(self, items: list[Raw]) -> bool:
        kind = kind_by_name(self._file)
        if items and not _opens_with(items[0], b"{"):
            return False
        if items and (first := _decode(items[0], _Head)).metadata == _NULL and not first.kind:
            return False
        if kind and not items:
            self._collector.kinds.add(kind)
        self._items(items, "", "")
        return bool(kind or items)

    def _items(self, items: list[Raw], field: str, listed_kind: str, listed_version: str = "") -> None:
        for index, item in enumerate(items):
            if not index % 512:
                self._advance(index / len(items))
            try:
                if opening := _OPENING.match(memoryview(item)):
                    api_version, kind = opening[1].decode(), opening[2].decode()
                elif item == _NULL:
                    continue
                else:
                    head = _decode(item, _Head)
                    kind = head.kind or listed_kind or kind_by_name(self._file)
                    api_version = head.api_version or listed_version
                if not kind:
                    raise _kind_missing()
                if kind.endswith("List"):
                    check_structure(memoryview(item), self._collector.limits)
                    self._list(_decode(item, _Top), kind.removesuffix("List"))
                else:
                    self._collector.add(kind, api_version, item)
            except InputError as error:
                if " " in error.subject or isinstance(error, PastLimit):  # the object is named, or is not to blame
                    raise
                raise error.within(field=f"{field}[{index}]") from None

    def _simulator(self, export: dict[str, Raw]) -> None:
        for key, kind in _SIMULATOR_KEYS.items():
            if key in export:
                self._collector.kinds.add(kind)
                self._items(_decode(export[key], list[Raw]) if export[key] != _NULL else [], key, kind)
        if export.get("schedulerConfig", _NULL) != _NULL:
            self._collector.warnings.add(
                f"{self._file}: its schedulerConfig is not part of a snapshot. To use it, give it as the scheduler"
                " configuration of a scenario."
            )

    def _autoscaler(self, snapshot: _AutoscalerSnapshot) -> None:
        collector = self._collector
        if snapshot.error:
            self.complain(self._file, snapshot.error[:300])
        collector.kinds |= {"Node", "Pod"}
        collector.times += filter(None, [snapshot.start_timestamp])
        booting = 0
        for index, host in enumerate(hosts := snapshot.node_list or []):
            self._advance(index / len(hosts))
            collector.add("Node", "", host.node)
            node = decode_object("Node", host.node)
            booting += _UPCOMING in node.metadata.annotations
            for pod in host.pods or []:
                collector.add("Pod", "", _with_default(pod, "spec", "nodeName", node.name))
        self._items(snapshot.unscheduled_pods_can_be_scheduled or [], "UnscheduledPodsCanBeScheduled", "Pod")
        for group, template in (snapshot.template_nodes or {}).items():
            collector.node_templates[group] = decode_object(
                "Node", _with_default(template.node, "metadata", "name", group)
            )
        collector.warnings.add(
            "A Cluster Autoscaler snapshot leaves out pods that fit nowhere and pods below its priority cutoff, so"
            " scale-up may ask for too few nodes."
            + f" It counts nodes that are still booting as ready ({booting})."
            * bool(booting)
        )

    def _version(self, top: _Top) -> bool:
        """A support bundle's cluster_version.json, `kubectl version -o json`, or the API's /version."""
        version = top.git_version
        for holder in (top.info, top.server_version):
            if _opens_with(holder, b"{"):
                version = _decode(holder, _Version).git_version
        if known := isinstance(version, str) and version.startswith("v1."):
            self._collector.versions.append(version[:100])
        return known


def _kind_missing() -> InputError:
    return InputError("is missing", field="kind", fix="Export with kubectl get -o json, which keeps each kind.")


def _with_default(raw: Json, part: str, field: str, value: str) -> bytes:
    document = convert(parse_document(raw), dict[str, Any])
    if isinstance(holder := document.setdefault(part, {}), dict) and not holder.get(field):
        holder[field] = value
    return msgspec.json.encode(document)
