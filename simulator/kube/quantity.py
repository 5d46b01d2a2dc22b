"""Kubernetes quantities, held exactly as whole thousandths."""

from __future__ import annotations

import math
import re
from fractions import Fraction
from functools import lru_cache

CPU, MEMORY, STORAGE, PODS = "cpu", "memory", "ephemeral-storage", "pods"

Amounts = dict[str, int]
"""Resources in the scheduler's units: millicores for CPU, whole units for the rest."""

# 32 PiB. Capping here keeps sums over a node, and their percentages, inside int64.
LARGEST_AMOUNT = 2**55

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_FORM = re.compile(r"([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))(?:[eE]([+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE]?))", re.A)


@lru_cache(maxsize=65536, typed=True)
def parse_milli(value: str | int | float) -> int:
    """A quantity in thousandths, rounded up as the API server does. Raises ValueError."""
    found = None if isinstance(value, bool) else _FORM.fullmatch(str(value).strip())
    if not found:
        raise ValueError(f"{value!r} is not a quantity; write it like 500m, 2, 512Mi or 1.5Gi")
    number, exponent, suffix = found.groups()
    if suffix in _BINARY:
        scale = Fraction(2 ** _BINARY[suffix])
    else:
        scale = Fraction(10) ** (int(exponent) if exponent else _DECIMAL[suffix])
    return math.ceil(Fraction(number) * scale * 1000)


def to_amount(resource: str, milli: int) -> int:
    return min(milli if resource == CPU else -(-milli // 1000), LARGEST_AMOUNT)


def to_amounts(milli: dict[str, int]) -> Amounts:
    return {resource: to_amount(resource, value) for resource, value in milli.items()}


class ResourceList(dict[str, int]):
    """Resource name to thousandths."""

    __slots__ = ()

    @classmethod
    def parse(cls, written: object) -> ResourceList:
        parsed = cls()
        if written is None:
            return parsed
        if not isinstance(written, dict):
            raise ValueError("expected a mapping such as {cpu: 500m, memory: 1Gi}")
        for resource, value in written.items():
            if value is None:
                continue
            try:
                parsed[resource] = milli = parse_milli(value)
            except TypeError:
                raise ValueError(f"{resource}: expected a quantity such as 500m or 1Gi") from None
            except ValueError as error:
                raise ValueError(f"{resource}: {error}") from None
            if milli < 0:
                raise ValueError(f"{resource}: {value!r} is negative")
        return parsed

    def written(self) -> dict[str, str]:
        return {resource: write_milli(milli) for resource, milli in self.items()}


def write_milli(milli: int) -> str:
    """The exact quantity, in a form that Kubernetes reads."""
    if milli % 1000:
        return f"{milli}m"
    whole = milli // 1000
    for suffix, bits in reversed(_BINARY.items()):
        if whole >> bits and not whole % (1 << bits):
            return f"{whole >> bits}{suffix}"
    return str(whole)


def write_amount(resource: str, amount: int) -> str:
    return write_milli(amount if resource == CPU else amount * 1000)


def is_bytes(resource: str) -> bool:
    return resource.endswith((MEMORY, "storage")) or "hugepages-" in resource


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource and not resource.startswith("requests.")


@lru_cache(4096)
def describe_amount(resource: str, amount: int) -> str:
    """An amount for people to read: `250m`, `3.5 cores`, `310 MiB`."""
    if resource.endswith(CPU):
        cores = f"{round(amount / 1000, 2 if abs(amount) < 100_000 else None):,.10g} core"
        return f"{amount}m" if abs(amount) < 1000 else cores if amount == 1000 else f"{cores}s"
    if not is_bytes(resource):
        return str(amount)
    for unit, bits in (("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if abs(amount) >= 1 << bits:
            return f"{round(amount / 2**bits, 1 if bits >= 30 else 0):g} {unit}"
    return f"{amount} B"


_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_DURATION_PART = rf"([0-9]{{1,20}}(?:\.[0-9]{{0,20}})?|\.[0-9]{{1,20}})({'|'.join(_SECONDS)})"


def parse_duration(text: str) -> float | None:
    """The seconds of a Go duration, such as 1h30m. None if it is not one."""
    if not re.fullmatch(f"0|(?:{_DURATION_PART}){{1,20}}", text):
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_DURATION_PART, text))
