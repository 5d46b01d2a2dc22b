"""Removes from an object whatever may hold a secret. None of it bears on scheduling."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

_CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")
_STATUS_LISTS = ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")
# Probes and hooks hold commands and HTTP headers.
_CONTAINER_SECRETS = ("command", "args", "livenessProbe", "readinessProbe", "startupProbe", "lifecycle")
# Annotations in which tools keep a copy of the manifest, a command line, or settings for an injected container.
_SECRET_ANNOTATION = re.compile(
    r"last-?applied|/original|/applied|/env|change-cause|command|secret|passw|token|credential|(api|access|license).?key",
    re.I,
)
_SECRET_VALUE = re.compile(r"\{|\S\s*\n\s*\S|://[^/\s]*@")
# Lists of volumes, labels and taints that the autoscaler reads, however long they are.
_READ_ANNOTATIONS = ("cluster-autoscaler.kubernetes.io/safe-to-evict", "capacity.cluster-autoscaler.kubernetes.io/")
_LONGEST_ANNOTATION = 512
# Drivers take free-form settings, and some take credentials there.
_DRIVER_SETTINGS = {"csi": "volumeAttributes", "flexVolume": "options", "gitRepo": "repository"}

READ_CONFIG_MAPS = frozenset({"cluster-autoscaler-status", "cluster-autoscaler-priority-expander"})


def redact(document: dict[str, Any]) -> dict[str, Any]:
    """Redact in place, and return the same object."""
    kind, meta = document.get("kind"), document.get("metadata")
    name = meta.get("name") if isinstance(meta, dict) else None
    if kind == "Secret" or (kind == "ConfigMap" and not (isinstance(name, str) and name in READ_CONFIG_MAPS)):
        for field in ("data", "stringData", "binaryData"):
            document.pop(field, None)
    if kind == "StorageClass":
        document.pop("parameters", None)
        document.pop("mountOptions", None)
    if kind == "PersistentVolume" and isinstance(spec := document.get("spec"), dict):
        spec.pop("mountOptions", None)  # SMB takes its password there
    _redact_part(document)
    return document


def _redact_part(part: dict[str, Any]) -> None:
    for field, value in part.items():
        if not isinstance(value, dict | list):
            continue
        if field == "metadata" and isinstance(value, dict):
            _redact_metadata(value)
        elif field in _CONTAINER_LISTS:
            for container in _mappings(value):
                redact_container(container)
        elif field in _STATUS_LISTS:
            for status in _mappings(value):
                for state in _mappings([status.get("state"), status.get("lastState")]):
                    for detail in _mappings(list(state.values())):
                        detail.pop("message", None)  # the container's last output
        elif field in _DRIVER_SETTINGS and isinstance(value, dict):
            value.pop(_DRIVER_SETTINGS[field], None)
        elif field not in ("conditions", "images"):
            for inner in _mappings(value):
                _redact_part(inner)


def _mappings(value: object) -> list[dict[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _redact_metadata(meta: dict[str, Any]) -> None:
    meta.pop("managedFields", None)
    if isinstance(annotations := meta.get("annotations"), dict):
        meta["annotations"] = safe_annotations(annotations)


def safe_annotations(annotations: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in annotations.items() if not _may_hold_secret(str(key), value)}


def _may_hold_secret(annotation: str, value: object) -> bool:
    if annotation.startswith(_READ_ANNOTATIONS):
        return False
    if _is_secret_name(annotation) or isinstance(value, dict | list):
        return True
    return isinstance(value, str) and (len(value) > _LONGEST_ANNOTATION or bool(_SECRET_VALUE.search(value)))


@lru_cache(maxsize=4096)
def _is_secret_name(annotation: str) -> bool:
    return bool(_SECRET_ANNOTATION.search(annotation))


def redact_container(container: dict[str, Any]) -> None:
    for field in _CONTAINER_SECRETS:
        container.pop(field, None)
    if "env" in container:
        container["env"] = [
            {field: variable[field] for field in ("name", "valueFrom") if field in variable}
            for variable in _mappings(container["env"])
        ]
