"""What the API server accepts as a label, or as a taint's key and value."""

from __future__ import annotations

import re
from collections.abc import Mapping

from simulator.errors import InputError

_NAME = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"([a-z0-9]([a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_NAME}", re.A)
_VALUE = re.compile(f"({_NAME})?", re.A)


def check_labels(labels: Mapping[str, str], field: str) -> None:
    for key, value in labels.items():
        for what, text, form in (("key", key, _KEY), ("value", value, _VALUE)):
            if not form.fullmatch(text):
                fix = "Use up to 63 letters, digits, dots, dashes and underscores, with a letter or digit at each end."
                raise InputError(f"{text!r} is not a valid {what}", field=field, fix=fix)
