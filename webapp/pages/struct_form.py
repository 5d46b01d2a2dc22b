"""A form made from a struct's declaration. An input is named by its path, so an error finds its field."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from django.http import QueryDict
from msgspec import NODEFAULT, inspect

from simulator.errors import InputError
from simulator.kube.meta import Document
from webapp.pages.common import number_in
from webapp.pages.controls import AREA, CHECK, NAMES, TEXT, Control, control_for

MOST_ROWS, _SHOWN_IN_A_ROW = 200, 4
_MISSING = re.compile(r"missing required field (\w+)")
_ACRONYMS = {
    "hpa": "HPA",
    "cpu": "CPU",
    "csv": "CSV",
    "gpu": "GPU",
    "gpus": "GPUs",
    "daemonsets": "DaemonSets",
    "emptydir": "emptyDir",
}


@dataclass(frozen=True, slots=True)
class Declared:
    key: str
    label: str
    help: str
    widget: str
    default: Any
    required: bool
    control: Control | None
    struct: type | None
    """For a field that holds one struct, or, if `repeats`, any number."""
    repeats: bool


@dataclass(slots=True)
class Field:
    """What a template draws."""

    name: str
    declared: Declared
    kind: str
    text: str = ""
    rows: list[tuple[str, list[Field]]] = field(default_factory=list)
    """The nested structs, each with its path."""
    error: str = ""
    is_set: bool = False

    @property
    def placeholder(self) -> str:
        default, control = self.declared.default, self.declared.control
        return (
            ""
            if control is None
            else control.show(default)
            if default not in (None, "", (), [], {})
            else control.placeholder
        )

    @property
    def is_list_of_names(self) -> bool:
        return self.declared.control is NAMES and not self.text.startswith("[")

    @property
    def folded_rows(self) -> list[tuple[str, list[Field], list[Field]]]:
        most = _SHOWN_IN_A_ROW if self.declared.repeats else MOST_ROWS
        return [(path, *folded(fields, most)) for path, fields in self.rows]

    def walk(self) -> Iterator[Field]:
        yield self
        for _, fields in self.rows:
            for inner in fields:
                yield from inner.walk()


def folded(fields: list[Field], most: int) -> tuple[list[Field], list[Field]]:
    """The fields that are always shown, and those under "More options"."""
    shown = [each for at, each in enumerate(fields) if at < most or each.is_set or each.declared.required]
    return shown, [each for each in fields if each not in shown]


def _unwrapped(info: inspect.Type, schema: Document) -> list[inspect.Type]:
    if isinstance(info, inspect.Metadata):
        schema |= (info.extra_json_schema or {}) | schema
        return _unwrapped(info.type, schema)
    return (
        [each for option in info.types for each in _unwrapped(option, schema)]
        if isinstance(info, inspect.UnionType)
        else [info]
    )


def _label(key: str) -> str:
    if key == "openCost":
        return "OpenCost"
    text = " ".join(_ACRONYMS.get(word, word) for word in re.sub(r"(?=[A-Z])", " ", key).lower().split())
    return text[0].upper() + text[1:]


@cache
def declared(struct: type) -> dict[str, Declared]:
    info, found = inspect.type_info(struct), {}
    assert isinstance(info, inspect.StructType)
    for each in info.fields:
        schema: Document = {}
        members = _unwrapped(each.type, schema)
        options = [option for option in members if not isinstance(option, inspect.NoneType)]
        widget, inner = schema.get("x-widget", ""), options[0]
        repeats = isinstance(inner, inspect.CollectionType) and len(options) == 1
        item = _unwrapped(inner.item_type, {})[0] if isinstance(inner, inspect.CollectionType) else inner
        nested = item.cls if isinstance(item, inspect.StructType) and len(options) == 1 else None
        found[each.encode_name] = Declared(
            each.encode_name, _label(each.encode_name), schema.get("description", ""), widget,
            None if each.default is NODEFAULT else each.default, each.required,
            None if nested else control_for(options, widget, len(members) > len(options)), nested, repeats,
        )  # fmt: skip
    return found


def fields_of(struct: type, document: Any, path: str, only: tuple[str, ...] = ()) -> list[Field]:
    values, fields = document if isinstance(document, dict) else {}, []
    for key in only or declared(struct):
        each, name, value = declared(struct)[key], f"{path}.{key}".lstrip("."), values.get(key)
        if each.struct and each.repeats:
            rows = [(f"{name}[{i}]", fields_of(each.struct, row, f"{name}[{i}]")) for i, row in enumerate(value or ())]
            made = Field(name, each, "rows", rows=rows)
        elif each.struct:
            made = Field(name, each, "group", rows=[(name, fields_of(each.struct, value, name))])
        else:
            assert each.control
            shown = each.default if value is None and each.control is CHECK else value
            text = "" if shown is None or shown in ([], {}) else each.control.show(shown)
            made = Field(name, each, AREA.kind if each.control is TEXT and "\n" in text else each.control.kind, text)
        made.is_set = value not in (None, "", [], {}) and value != each.default
        fields.append(made)
    return fields


def read_form(
    struct: type, form: QueryDict, path: str, errors: list[InputError], only: tuple[str, ...] = ()
) -> Document:
    """What was typed, leaving out blanks and defaults. Text that cannot be read is kept, and noted in `errors`."""
    document: Document = {}
    for key in only or declared(struct):
        each, name = declared(struct)[key], f"{path}.{key}".lstrip(".")
        value: Any
        if each.struct and each.repeats:
            count = min(MOST_ROWS, number_in(form.get(f"{name}:count")))
            value = [read_form(each.struct, form, f"{name}[{i}]", errors) for i in range(count)]
        elif each.struct:
            value = read_form(each.struct, form, name, errors)
        else:
            text = ", ".join(filter(None, (form.get(name), form.get(f"{name}:typed"))))
            value = _read_control(each, text.replace("\r\n", "\n"), name, errors)
        if value not in (None, [], {}):
            document[key] = value
    return document


def _read_control(each: Declared, text: str, name: str, errors: list[InputError]) -> Any:
    assert each.control
    if each.control is CHECK:
        return None if bool(text) == bool(each.default) else bool(text)
    if not text.strip():
        return None
    try:
        return each.control.read(text if each.control.kind == "area" else text.strip())
    except InputError as error:
        errors.append(InputError(str(error)).within(field=name))
        return text


def holder(document: Document, path: str) -> list[Any]:
    """The list at a path such as `spec.steps[0].patch.tolerations`, made if it is missing."""
    *parents, last = re.findall(r"[^.\[\]]+", path) or [""]
    place: Any = document
    try:
        for part in parents:
            place = place[int(part)] if isinstance(place, list) else place.setdefault(part, {})
        found = place.setdefault(last, [])
    except (ValueError, IndexError, AttributeError):
        return []
    return found if isinstance(found, list) else []


def edit_rows(document: Document, action: str) -> None:
    """`add PATH`, or `remove`, `up` or `down` with `PATH[N]`."""
    verb, _, target = action.partition(" ")
    if verb == "add":
        holder(document, target).append({})
    elif found := re.fullmatch(r"(.+)\[(\d{1,4})\]", target):
        rows, position = holder(document, found[1]), int(found[2])
        if position < len(rows) and verb in ("remove", "up", "down"):
            row = rows.pop(position)
            if verb != "remove":
                rows.insert(max(0, position + (1 if verb == "down" else -1)), row)


def in_form_words(message: str) -> str:
    """Without the advice that is about writing YAML."""
    if number := re.match(r"(?i)expected (float|int)( or null)?, got str", message):
        return "Enter a number." if number[1] == "float" else "Enter a whole number."
    return re.sub(r" Write it like \w+: .*", "", message)


def place_error(error: InputError, fields: list[Field]) -> bool:
    """Put the error beside the innermost field that holds its place, if there is one."""
    place = error.path or error.field
    if missing := _MISSING.search(str(error)):
        place = f"{place}.{missing[1]}".lstrip(".")
    holders = [
        f for top in fields for f in top.walk() if place == f.name or place.startswith((f"{f.name}.", f"{f.name}["))
    ]
    if not holders:
        return False
    innermost = max(holders, key=lambda each: len(each.name))
    text = str(error).removeprefix(innermost.name).lstrip(".: ")
    text = re.sub(r"^\[(\d+)\]", lambda row: f"entry {int(row[1]) + 1}", text)
    text = "Fill this in." if missing and innermost.name == place else in_form_words(text)
    innermost.error = text[:1].upper() + text[1:]
    for each in holders:
        each.is_set = True
    return True
