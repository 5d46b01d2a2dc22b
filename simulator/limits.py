"""How much input is accepted. Each limit is set by the variable of its name: `max_pods` by WHATIF_MAX_PODS."""

from __future__ import annotations

import os
from dataclasses import dataclass, fields

from simulator.errors import InputError
from simulator.kube.quantity import parse_milli

# Python's own recursion limit stands a few times above this.
_DEEPEST = 200


class PastLimit(InputError):
    """The input may be sound, but there is too much of it."""


@dataclass(frozen=True, slots=True)
class Limits:
    max_dump_bytes: int = 2 * 2**30
    """All the files of one import together, after decompression."""
    max_document_bytes: int = 64 * 2**20
    """Manifests, a scenario, a configuration or a price list."""
    max_object_bytes: int = 16 * 2**20
    max_nodes: int = 20_000
    max_pods: int = 500_000
    max_objects: int = 2_000_000
    max_depth: int = 100
    max_alias_bytes: int = 16 * 2**20
    """What the YAML aliases of one file may expand to."""
    max_archive_members: int = 200_000
    max_reply_bytes: int = 128 * 2**20
    """One answer from an extender or a remote scheduler."""

    def refusal(self, limit: str, what: str, source: str = "") -> PastLimit:
        """The error for going past `limit`, such as `refusal("max_pods", "pods")`."""
        return PastLimit(
            f"more than {getattr(self, limit):,} {what}",
            source=source,
            fix=f"Make the input smaller, or raise {_variable(limit)}.",
        )


def limits() -> Limits:
    written = {field.name: os.environ.get(_variable(field.name), "").strip() for field in fields(Limits)}
    chosen = Limits(**{limit: _parse(limit, text) for limit, text in written.items() if text})
    if chosen.max_depth > _DEEPEST:
        raise InputError("is too high", source=_variable("max_depth"), fix=f"Set it to {_DEEPEST} at most.")
    return chosen


def _variable(limit: str) -> str:
    return f"WHATIF_{limit.upper()}"


def _parse(limit: str, text: str) -> int:
    try:
        whole, fraction = divmod(parse_milli(text), 1000)
    except ValueError:
        whole = fraction = 0
    if whole < 1 or fraction:
        raise InputError(
            f"{text!r} is not a whole number above 0", source=_variable(limit), fix="Write it like 50000, 50k or 4Gi."
        )
    return whole
