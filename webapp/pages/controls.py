"""One form control for each sort of value that a declaration can ask for: its text, and the value of a text."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import inspect

from simulator.ingest import read_documents
from webapp.pages.yaml_text import to_yaml

_SEPARATORS = re.compile(r"\s*[,\n]\s*")
_YES_NO = {"yes": True, "no": False}


@dataclass(frozen=True, slots=True)
class Control:
    kind: str
    """line, select, check or area."""
    show: Callable[[Any], str]
    read: Callable[[str], Any]
    """Text that makes no sense is passed on as it is, for the declaration's own check to refuse."""
    choices: tuple[str, ...] = ()
    placeholder: str = ""


def _number(text: str) -> Any:
    for convert in (int, float):
        try:
            if math.isfinite(number := convert(text)):
                return number
        except (ValueError, OverflowError):
            continue
    return text


def _yaml(text: str) -> Any:
    documents = read_documents(text.encode(), "")
    return documents[0] if len(documents) == 1 else documents


def _short_form(show: Callable[[Any], str], read: Callable[[str], Any], placeholder: str) -> Control:
    """`a, b` where that reads back the same, and otherwise JSON."""

    def read_either(text: str) -> Any:
        return _yaml(text) if text[:1] in ("[", "{") else read(text)

    def show_either(value: Any) -> str:
        if isinstance(value, str):
            return value
        short = show(value)
        return short if short[:1] not in ("[", "{") and read(short) == value else json.dumps(value)

    return Control("line", show_either, read_either, placeholder=placeholder)


def _items(text: str) -> list[str]:
    return [item for item in _SEPARATORS.split(text) if item]


def _pairs(text: str) -> dict[str, str]:
    return {key.strip(): value.strip() for key, _, value in (item.partition("=") for item in _items(text))}


def _joined(values: Any) -> str:
    return ", ".join(map(str, values))


TEXT = Control("line", str, str)
NUMBER = _short_form(str, _number, "")
CHECK = Control("check", lambda value: "on" * bool(value), bool)
YES_OR_NO = Control("select", lambda value: "yes" if value else "no", _YES_NO.get, tuple(_YES_NO))
AREA = Control("area", str, str)
YAML = Control("area", lambda value: value if isinstance(value, str) else to_yaml(value), _yaml)
YAML_LIST = Control("area", YAML.show, lambda text: found if isinstance(found := _yaml(text), list) else [found])
MANIFESTS = Control("area", lambda value: value if isinstance(value, str) else to_yaml(*value), str)
NAMES = _short_form(_joined, _items, "Separated by commas")
VALUES = _short_form(_joined, lambda text: list(map(_number, _items(text))), "1, 2, 3")
PAIRS = _short_form(lambda pairs: ", ".join(f"{key}={value}" for key, value in pairs.items()), _pairs, "key=value, …")


def control_for(options: list[inspect.Type], widget: str, optional: bool) -> Control:
    """`options` are the members of a field's union, None aside."""
    first = options[0]
    if widget in ("manifests", "text"):
        return MANIFESTS if widget == "manifests" else AREA
    if isinstance(first, inspect.DictType) and isinstance(first.value_type, inspect.StrType):
        return PAIRS
    if widget == "yaml":
        return YAML_LIST if isinstance(first, inspect.CollectionType) else YAML
    if any(isinstance(each, inspect.IntType | inspect.FloatType) for each in options):
        return NUMBER
    if len(options) > 1 or isinstance(first, inspect.StrType):
        return YAML if len(options) > 1 else TEXT
    if isinstance(first, inspect.BoolType):
        return YES_OR_NO if optional else CHECK
    if isinstance(first, inspect.LiteralType):
        return Control("select", str, str, tuple(str(value) for value in first.values if value != ""))
    if isinstance(first, inspect.CollectionType):
        item = first.item_type.type if isinstance(first.item_type, inspect.Metadata) else first.item_type
        return NAMES if isinstance(item, inspect.StrType | inspect.LiteralType) else VALUES
    return PAIRS if isinstance(first, inspect.DictType) else YAML
