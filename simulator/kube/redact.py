"""Removes from an object whatever may hold a secret. None of it bears on scheduling."""

from __future__ import annotations

from typing import Any

_CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")
_STATUS_LISTS = ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")
# Probes and hooks hold commands and HTTP headers.
_CONTAINER_SECRETS = ("command", "args", "livenessProbe", "readinessProbe", "startupProbe", "lifecycle")
# Annotations in which tools keep a copy of the manifest, or of configuration for an injected container.
_COPY_MARKS = ("last-applied", "lastapplied", "/original", "/applied", "secret", "password", "token", "/env", "command")
_LONGEST_ANNOTATION = 512
# Drivers take free-form settings, and some take credentials there.
_DRIVER_SETTINGS = {"csi": "volumeAttributes", "flexVolume": "options"}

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
        meta["annotations"] = {k: v for k, v in annotations.items() if not _may_hold_secret(str(k), v)}


def _may_hold_secret(annotation: str, value: object) -> bool:
    if any(mark in annotation.lower() for mark in _COPY_MARKS):
        return True
    return isinstance(value, str) and (len(value) > _LONGEST_ANNOTATION or "{" in value or "\n" in value.strip())


def redact_container(container: dict[str, Any]) -> None:
    for field in _CONTAINER_SECRETS:
        container.pop(field, None)
    if "env" in container:
        container["env"] = [{k: v for k, v in e.items() if k != "value"} for e in _mappings(container["env"])]
