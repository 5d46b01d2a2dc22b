"""What the arguments of the descheduler's plugins have in common."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from simulator.errors import InputError, suggestion
from simulator.kube.meta import Part
from simulator.kube.selectors import EVERYTHING, LabelSelector, Selector, compile_selector


class Names(Part):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def check(self, field: str) -> None:
        if self.include and self.exclude:
            raise InputError("has both include and exclude", field=field, fix="Keep one of them.")

    def admits(self, names: Iterable[str]) -> bool:
        given = set(names)
        return not given.isdisjoint(self.include) if self.include else given.isdisjoint(self.exclude)


def optional_selector(written: LabelSelector | None) -> Selector:
    """Unlike in a Kubernetes object, leaving it out selects everything."""
    return EVERYTHING if written is None else compile_selector(written)


def check_selector(written: LabelSelector | None, field: str) -> None:
    for position, each in enumerate(written.match_expressions if written else ()):
        if each.operator in ("Gt", "Lt") or bool(each.values) != (each.operator in ("In", "NotIn")):
            raise InputError(
                f"{each.operator} cannot go with {'these' if each.values else 'no'} values",
                field=f"{field}.matchExpressions[{position}]",
                fix="Use In or NotIn with values, or Exists or DoesNotExist without.",
            )


def ignored_fields(written: Any, parsed: Any, path: str = "") -> Iterator[str]:
    """The descheduler passes over fields that it does not know, which hides a misspelt one."""
    if isinstance(parsed, msgspec.Struct) and isinstance(written, dict):
        known = dict(zip(parsed.__struct_encode_fields__, msgspec.structs.astuple(parsed), strict=True))
        for name, value in written.items():
            inner = f"{path}.{name}".lstrip(".")
            if name in known:
                yield from ignored_fields(value, known[name], inner)
            elif name not in ("apiVersion", "kind", "metadata"):
                yield f"{inner} is not a field that the descheduler knows, so it is ignored. {suggestion(name, known)}"
    elif isinstance(parsed, tuple) and isinstance(written, list):
        for position, (value, item) in enumerate(zip(written, parsed, strict=True)):
            yield from ignored_fields(value, item, f"{path}[{position}]")
