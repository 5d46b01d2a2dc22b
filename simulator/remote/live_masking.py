"""Replaces the words in a dump's names, the same word always alike, so that what matched still matches.

Word by word, because names are built from one another: the claim data-db-0 belongs to the pod db-0 of the set db.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import IO, Any

import msgspec

from simulator.kube.meta import Document

_WORD = re.compile(r"[^\W_]+")
_SMALL_NUMBER = re.compile(r"\d{1,6}|\d+([KMGTPE]i?|[mkun])")
_ENUM_TIME_OR_NUMBER = re.compile(r"[A-Z][A-Za-z]*|\d{4}-\d\d-\d\dT[\d:.]+Z|[-+]?[\d.]+([eE]\d+|%|[KMGTPE]i?|[mkun])?")
_PUBLIC_KEY = re.compile(r"(^|\.)(kubernetes\.io|k8s\.io|x-k8s\.io|karpenter\.sh|kruise\.io)/")
# Prices and topology hang on the values of these node labels.
_HARDWARE_KEY = re.compile(r"/(zone|region|os|arch|instance-type|capacity-?type|gke-spot|scalesetpriority)$", re.I)
_KNOWN_WORDS = frozenset(
    _WORD.findall(
        "true false default kube-system system-node-critical system-cluster-critical default-scheduler latest"
        " cpu memory pods linux windows amd64 arm64 spot on-demand ready yes None"
    )
)
_DRIVER_FIELDS = ("driver", "provisioner", "attacher")
_KEPT_FIELDS = {
    "apiVersion", "apiGroup", "kind", "key", "topologyKey", "topologyKeys", "matchLabelKeys", "mismatchLabelKeys",
    "resourceName", "schedule", "duration", "consolidateAfter", "expireAfter", "window", "kubeletVersion", "hostIP",
    "finalizers", "conditionType", "serverVersion", "warnings", "schedulerName", *_DRIVER_FIELDS,
}  # fmt: skip
_DROPPED_FIELDS = {
    "message", "addresses", "podIP", "podIPs", "hostIPs", "podCIDR", "podCIDRs", "clusterIP", "clusterIPs", "env",
    "envFrom", "externalIPs", "loadBalancer", "loadBalancerIP", "loadBalancerSourceRanges", "hostAliases", "dnsConfig",
    "containerID", "imageID", "machineID", "systemUUID", "bootID", "disruptedPods", "server", "monitors",
}  # fmt: skip
# Under these, even a capitalised word or a number is somebody's own.
_FREE_TEXT_FIELDS = {"labels", "matchLabels", "selector", "nodeSelector", "values", "value", "annotations", "name"}
_SETTING = re.compile(r"(?<==)[^,:]*")
WARNING = "Names are masked, and Cluster Autoscaler's ConfigMaps left out. Manifests must use the masked names."


def mask_dump(dump: IO[bytes], out: IO[bytes]) -> dict[str, str]:
    """Reads what `write_dump` wrote. Returns each masked word's replacement."""
    found: set[str] = set()
    public = set(_KNOWN_WORDS)

    def collect(word: str) -> str:
        found.add(word)
        return word

    for document in _documents(dump):
        public.update(_public_words(document))
        _masked(document, collect)
    secret = sorted(word for word in found - public if not _SMALL_NUMBER.fullmatch(word))
    # Numbered in order, so that names mostly sort as before; a hash of a short name could be guessed.
    codes = {word: f"zq{number:0{len(str(len(secret)))}}" for number, word in enumerate(secret)}
    for document in _documents(dump):
        if document.get("kind") == "DumpInfo":
            document["warnings"].append(WARNING)
        out.write(msgspec.json.encode(_masked(document, lambda word: codes.get(word, word))) + b"\n")
    return codes


def _documents(dump: IO[bytes]) -> Any:
    dump.seek(0)
    return (document for line in dump if (document := msgspec.json.decode(line)).get("kind") != "ConfigMap")


def _public_words(document: Document) -> list[str]:
    texts = []
    for item in document.get("items", []):
        meta, spec = item.get("metadata", {}), item.get("spec", {})
        if item["kind"] == "Node":
            texts += [value for key, value in meta.get("labels", {}).items() if _HARDWARE_KEY.search(key)]
        elif item["kind"] == "CSINode":  # A driver's name is kept where it is a `driver`, so it is here too.
            texts += [driver["name"] for driver in spec.get("drivers") or []]
        elif item["kind"] == "CSIDriver":
            texts.append(meta["name"])
    return _WORD.findall(" ".join(texts))


def _masked(value: Any, replace: Callable[[str], str], field: str = "", free: bool = False) -> Any:
    if isinstance(value, list):
        return [_masked(item, replace, field, free) for item in value]
    if isinstance(value, str):
        if not (free or field in _FREE_TEXT_FIELDS) and _ENUM_TIME_OR_NUMBER.fullmatch(value):
            return value
        return _WORD.sub(lambda word: replace(word[0]), value)
    if not isinstance(value, dict):
        return value
    if field == "annotations":
        return {key: _annotation(key, text, replace) for key, text in value.items() if _PUBLIC_KEY.search(key)}
    if field in _FREE_TEXT_FIELDS and all(isinstance(text, str) for text in value.values()):
        return {key: _masked(text, replace, free=True) for key, text in value.items()}
    return {
        key: inner if key in _KEPT_FIELDS else _masked(inner, replace, key)
        for key, inner in value.items()
        if key not in _DROPPED_FIELDS and (field, key) != ("status", "hostIP")
    }


def _annotation(key: str, text: str, replace: Callable[[str], str]) -> Any:
    if key.startswith("capacity.") and "=" in text:  # labels or taints, whose keys and effects stay
        return _SETTING.sub(lambda found: _masked(found[0], replace, free=True), text)
    return text if key.endswith(("migrated-plugins", "provisioner", "provisioned-by")) else _masked(text, replace)
