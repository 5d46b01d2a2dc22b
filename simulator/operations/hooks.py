"""The order in which Helm or Argo CD applies a release's objects."""

from __future__ import annotations

from typing import NamedTuple

from simulator.kube.kinds import is_kept
from simulator.kube.meta import Document
from simulator.kube.requirements import INTEGER
from simulator.kube.workloads import WorkloadId, id_of

_HELM_HOOK, _HELM_WEIGHT = "helm.sh/hook", "helm.sh/hook-weight"
_ARGO_HOOK, _ARGO_WAVE = "argocd.argoproj.io/hook", "argocd.argoproj.io/sync-wave"
_BEFORE, _DURING, _AFTER = range(3)
_ARGO_PHASES = {"PreSync": _BEFORE, "Sync": _DURING, "PostSync": _AFTER}


class Stage(NamedTuple):
    documents: list[Document]
    waits: bool
    """Whether what follows waits until its workloads are ready."""
    ending: frozenset[WorkloadId]
    """Its Jobs and Pods that run to their end before anything follows."""


def is_hook(document: Document) -> bool:
    return not {_HELM_HOOK, _ARGO_HOOK}.isdisjoint(_annotations(document))


def stages_in(manifests: list[Document], is_upgrade: bool) -> list[Stage]:
    """Hooks of any other event, such as tests and rollbacks, are left out."""
    by_argo = any(not {_ARGO_HOOK, _ARGO_WAVE}.isdisjoint(_annotations(each)) for each in manifests)
    events = ("install", "upgrade") if by_argo else ("upgrade" if is_upgrade else "install",)
    by_turn: dict[tuple[int, int, str], list[Document]] = {}
    for document in manifests:
        # Helm runs its hooks one at a time, and makes the objects that they need first.
        name = document["metadata"]["name"] if is_hook(document) and _runs_to_an_end(document) and not by_argo else ""
        for phase in _phases(document, events):
            by_turn.setdefault((phase, _wave(document), name), []).append(document)
    stages = []
    for number, (_, documents) in enumerate(sorted(by_turn.items(), key=lambda each: each[0]), 1):
        is_awaited = by_argo and number < len(by_turn)
        ending = (
            each
            for each in documents
            if _runs_to_an_end(each) and (is_hook(each) or (is_awaited and each["kind"] == "Job"))
        )
        stages.append(Stage(documents, is_awaited, frozenset(map(id_of, ending))))
    return stages


def _annotations(document: Document) -> dict[str, str]:
    return {key: str(value) for key, value in document["metadata"].get("annotations", {}).items()}


def _runs_to_an_end(document: Document) -> bool:
    return document["kind"] in ("Job", "Pod") and is_kept(document["kind"], document.get("apiVersion", ""))


def _phases(document: Document, events: tuple[str, ...]) -> set[int]:
    marks = _annotations(document)
    if _ARGO_HOOK in marks:
        return {_ARGO_PHASES[name] for name in marks[_ARGO_HOOK].replace(",", " ").split() if name in _ARGO_PHASES}
    phases = {f"{when}-{event}": phase for when, phase in (("pre", _BEFORE), ("post", _AFTER)) for event in events}
    named = marks.get(_HELM_HOOK, "crd-install").lower().replace(",", " ").split()
    return {phases.get(name, _DURING) for name in named if name in (*phases, "crd-install")}


def _wave(document: Document) -> int:
    marks = _annotations(document)
    written = marks.get(_ARGO_WAVE, marks.get(_HELM_WEIGHT, "") if is_hook(document) else "").strip()
    return int(written) if INTEGER.fullmatch(written) else 0
