"""Configuration files that people keep either bare or inside a ConfigMap."""

from __future__ import annotations

from typing import Any

from simulator.errors import InputError
from simulator.ingest import read_documents
from simulator.kube.meta import Document


def find_embedded(documents: list[Any], kind: str) -> Document:
    """The one object of this kind. A lone mapping that names no kind is taken to be it."""
    mappings = [document for document in documents if isinstance(document, dict)]
    mappings += [item for each in mappings if isinstance(each.get("items"), list) for item in each["items"]]
    if len(mappings) == 1 and "kind" not in mappings[0]:
        return mappings[0]
    found = []
    for document in (each for each in mappings if isinstance(each, dict)):
        inner = [document]
        if document.get("kind") == "ConfigMap" and isinstance(document.get("data"), dict):
            texts = {key: text for key, text in document["data"].items() if isinstance(text, str) and kind in text}
            inner = [each for key, text in texts.items() for each in read_documents(text.encode(), f"data.{key}")]
        found += [each for each in inner if isinstance(each, dict) and each.get("kind") == kind]
    if len(found) != 1:
        raise InputError(
            f"holds {len(found) or 'no'} {kind}", fix=f"Give exactly one {kind}, bare or inside a ConfigMap."
        )
    return found[0]
