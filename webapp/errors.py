"""How a service refuses sound input. Bad input is `simulator.errors.InputError`."""

from __future__ import annotations

from collections.abc import Sequence

from django.db.models import Model, ProtectedError

MAX_DEPENDANTS = 100


class Conflict(Exception):
    """The object's present state forbids the request. Its text is for the user."""

    def __init__(self, message: str, dependants: Sequence[Model] = ()) -> None:
        super().__init__(message)
        self.dependants = dependants


def delete_unless_needed(row: Model) -> None:
    try:
        row.delete()
    except ProtectedError as error:
        dependants = sorted(error.protected_objects, key=lambda dependant: dependant.pk)
        meta, count = dependants[0]._meta, len(dependants)
        needs = f"1 {meta.verbose_name} needs" if count == 1 else f"{count} {meta.verbose_name_plural} need"
        message = f"{needs} this {row._meta.verbose_name}. Delete {'that' if count == 1 else 'those'} first."
        raise Conflict(message, dependants[:MAX_DEPENDANTS]) from None
