"""Files in, one Snapshot out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from simulator.errors import InputError, Progress, no_progress
from simulator.ingest.collect import Collector, collection_paused
from simulator.ingest.documents import reading
from simulator.ingest.export import EXPORT_COMMAND
from simulator.ingest.formats import DumpReader, kind_by_name
from simulator.ingest.gaps import gaps
from simulator.ingest.jsontext import check_structure, is_json, split_json
from simulator.ingest.sources import STORED_MAGIC, File, Sources, mentions_objects
from simulator.ingest.store import open_stored
from simulator.ingest.text import check_utf8, to_utf8, without_chatter, without_logs
from simulator.ingest.yamltext import dump_as_json
from simulator.kube.kinds import KINDS
from simulator.kube.meta import Document, Json
from simulator.kube.snapshot import Snapshot
from simulator.limits import PastLimit

_KEPT_KIND = re.compile(rf"""kind["']?\s*:\s*["']?(?:{"|".join(KINDS)})(?:List)?\b""".encode())
_OTHER_FORMATS = re.compile(rb'"(?:NodeList|gitVersion|pvcs)"|kind"?: ?"?(?:List|Status)\b|^pvcs:', re.M)
_TABLE = re.compile(rb"^(?:NAMESPACE +)?NAME {2,}[A-Z]|^Name: {2,}\S", re.M)
_JSON_BELOW = re.compile(rb'\n\{\s*"(?:apiVersion|kind)"\s*:\s*"(?:v1|\w*List)"')
_MUST_GATHER = (
    "A must-gather holds only the platform's own namespaces unless more were asked for. If the cluster runs other"
    " pods, nodes look emptier than they are, so fit and capacity are overstated."
)


def load_snapshot(
    paths: Sequence[str | Path], progress: Progress = no_progress, names: Mapping[str, str] | None = None
) -> Snapshot:
    """Each path is a file, folder, archive, stored snapshot or `-`. `names` has what to call a path in messages."""
    with collection_paused():
        snapshot = _Import(progress).run(paths, names or {})
    progress(1.0, "Loaded")
    return snapshot


def snapshot_of(documents: Iterable[Document]) -> Snapshot:
    """From objects or lists in memory. An empty typed list, such as a PodList, shows its kind covered."""
    collector = Collector()
    reader = DumpReader(collector, lambda share: None)
    with collection_paused():
        for index, document in enumerate(documents):
            if not reader.read(msgspec.json.encode(document), "the cluster") and "kind" not in document:
                raise InputError("is missing", subject=f"object {index + 1}", field="kind", fix="Give it a kind.")
        reader.finish()
        return collector.snapshot()


class _Import:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._collector = Collector()
        self._reader = DumpReader(self._collector, lambda share: self._advance(0.5 + share / 2))
        self._sources = Sources(tick=lambda: self._advance(0.0))
        self._share, self._activity, self._ticks = 0.0, "Reading", 0
        self._stored: list[Snapshot] = []
        self._passed: list[InputError] = []
        self._recognised = False

    def run(self, paths: Sequence[str | Path], names: Mapping[str, str]) -> Snapshot:
        self._progress(0.0, self._activity)
        for file in self._sources.of_paths(paths, names):
            self._activity = f"Reading {file.name}"
            with reading(file.name):
                self._read(file)
        if len(self._stored) == 1 and not self._recognised and not self._passed:
            return self._stored[0]
        shown = ", ".join(names.get(str(path), str(path)) for path in paths)
        nothing = self._passed[0] if self._passed else _no_objects("holds no Kubernetes objects", shown)
        if not self._recognised and not self._stored:
            raise nothing
        for stored in self._stored:
            self._merge(stored)
        self._collector.warnings |= {f"{error.source} was passed over: it {error.problem}." for error in self._passed}
        self._reader.finish()
        snapshot = self._collector.snapshot()
        if not snapshot.kinds:  # valid as an empty List, but not when there is a sign that the export went wrong
            for name, complaint in self._reader.complaints.items():
                raise _unrecognised(name, b"", complaint)
            if self._passed or snapshot.kubernetes_version:
                raise nothing
        return snapshot

    def _advance(self, share_of_file: float) -> None:
        """Tells of each hundredth, and now and then in between so that the caller can cancel."""
        start, end = self._sources.span
        share = 0.99 * (start + (end - start) * share_of_file)
        self._ticks += 1
        if share >= self._share + 0.01 or not self._ticks % 64:
            self._share = max(share, self._share)
            self._progress(self._share, self._activity)

    def _read(self, file: File) -> None:
        if file.data.startswith(STORED_MAGIC):
            self._stored.append(open_stored(file.data, lambda size: self._sources.spend(size, file.name)))
            return
        complaints: list[str] = []
        recognised, data = False, file.data
        try:
            data = to_utf8(data)
            if not file.named and not self._bears_on_snapshot(file.name, data):
                return
            for document in self._documents(data, complaints):
                recognised |= self._reader.read(document, file.name)
        except InputError as error:
            if recognised or isinstance(error, PastLimit) or mentions_objects(data) or is_json(data):
                raise
        if not recognised and not is_json(data) and _JSON_BELOW.search(data, 0, 2**16):
            raise InputError("is text above the JSON", field="line 1", fix="Remove everything before the first {.")
        self._recognised |= recognised
        for complaint in complaints:
            self._reader.complain(file.name, complaint)
        if recognised and "/cluster-scoped-resources/" in file.name:
            self._collector.warnings.add(_MUST_GATHER)
        if not recognised and (file.named or kind_by_name(file.name)):
            self._passed.append(_unrecognised(file.name, data, self._reader.complaints.get(file.name, "")))

    def _bears_on_snapshot(self, name: str, data: bytes) -> bool:
        """Bundles are mostly events, definitions and reports, which need not be parsed, nor even be well formed."""
        kind = kind_by_name(name)
        if kind and name.endswith("-errors.json"):
            if data.strip() not in (b"", b"null", b"[]", b"{}"):
                self._reader.complain(name, " ".join(data[:300].decode(errors="replace").split()))
            return False
        return bool(kind or _KEPT_KIND.search(data) or _OTHER_FORMATS.search(data))

    def _documents(self, data: bytes, complaints: list[str]) -> Iterator[Json]:
        data, limits = without_logs(data), self._collector.limits
        check_utf8(data)
        if not is_json(data):
            yield from dump_as_json(without_chatter(data, complaints), limits, lambda share: self._advance(share / 2))
            return
        for document in split_json(data, limits, complaints):
            check_structure(document, limits)
            self._advance(0.0)
            yield document

    def _merge(self, stored: Snapshot) -> None:
        collector = self._collector
        collector.kinds |= stored.kinds
        collector.node_templates |= stored.node_templates
        collector.versions += filter(None, [stored.kubernetes_version])
        collector.warnings |= set(stored.warnings) - set(gaps(stored.pods, stored.objects, stored.kinds))
        for pod in stored.pods:
            collector.add("Pod", "", pod.raw)
        for of_kind in stored.objects.values():
            for kept in of_kind:
                collector.add(kept.kind, kept.api_version, kept.raw)


def _no_objects(problem: str, source: str) -> InputError:
    return InputError(problem, source=source, fix=f"Export the cluster with: {EXPORT_COMMAND}")


def _unrecognised(name: str, data: bytes, complaint: str) -> InputError:
    if complaint:
        return _no_objects(f"holds an error in place of objects ({complaint})", name)
    if not data[:4096].removeprefix(b"\xef\xbb\xbf").strip():
        return _no_objects("is empty", name)
    if _TABLE.search(data, 0, 4096):
        return _no_objects("holds kubectl's table or description, not its JSON or YAML", name)
    return _no_objects("holds no Kubernetes objects", name)
