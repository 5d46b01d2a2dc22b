"""The scenario reference, written from the declarations: `python -m simulator.scenario.reference`."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterator

from simulator.kube.meta import Document
from simulator.scenario.schema import scenario_schema
from simulator.scenario.step import NodeStep, WorkloadStep
from simulator.scenario.steps import STEPS

HEADER = """# Step reference

<!-- Made by `python -m simulator.scenario.reference > docs/steps.md`. Edit the declarations, not this page. -->

Every field of a [scenario](scenarios.md). Required fields are in bold.
"""
_SHARED = {NodeStep: "nodes", WorkloadStep: "workloads"}
_SETTINGS = {
    "spec": "Spec", "spec.nodeGroups": "GroupSpec", "spec.prices": "Prices", "spec.limits": "ClusterLimits",
    "spec.sweep": "Sweep", "spec.expect": "Expect",
}  # fmt: skip


def _described(field: Document) -> str:
    options = [field, *field.get("anyOf", ())]
    return " ".join(next((each["description"] for each in options if "description" in each), "").split())


def _type(field: Document) -> str:
    if "anyOf" in field:
        return " or ".join(dict.fromkeys(_type(each) for each in field["anyOf"] if each.get("type") != "null"))
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    kind = field.get("type", "object")
    return {"array": "list", "object": "mapping"}.get(kind, str(kind))


def _table(struct: Document, names: list[str]) -> Iterator[str]:
    if names:
        yield "| Field | Type | Default | Meaning |\n|---|---|---|---|"
    for name in names:
        field = struct["properties"][name]
        usual = field.get("default")
        default = "" if usual in (None, "", [], ()) or isinstance(usual, dict) else f"`{json.dumps(usual)}`"
        label = f"**`{name}`**" if name in struct.get("required", ()) else f"`{name}`"
        yield f"| {label} | {_type(field)} | {default} | {_described(field).replace('|', '&#124;')} |"


def reference() -> str:
    structs, lines = scenario_schema()["$defs"], [HEADER]

    def section(title: str, text: str, struct: Document, names: list[str]) -> None:
        lines.extend([f"## {title}\n", *([f"{text}\n"] if text else []), *_table(struct, names), ""])

    for base, noun in _SHARED.items():
        member = next(step for step in STEPS.values() if issubclass(step, base))
        section(
            f"Choosing {noun}",
            inspect.getdoc(base) or "",
            structs[member.__name__],
            list(base.__struct_encode_fields__),
        )
    for key, step in STEPS.items():
        text, shared = (
            (inspect.getdoc(step) or "").split("\n\n")[0],
            next((b for b in _SHARED if issubclass(step, b)), None),
        )
        if shared:
            text += f" Takes the fields for [choosing {_SHARED[shared]}](#choosing-{_SHARED[shared]})."
        own = [
            name for name in step.__struct_encode_fields__ if not shared or name not in shared.__struct_encode_fields__
        ]
        section(key, text, structs[step.__name__], own)
    for title, name in _SETTINGS.items():
        struct = structs[name]
        section(title, _described(struct), struct, [field for field in struct["properties"] if field != "steps"])
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference(), end="")
