from __future__ import annotations

from django.db import models

from webapp.accounts.models import Authored


class Cluster(Authored):
    """A name for a history of snapshots."""

    name = models.CharField(max_length=200, unique=True)
    description = models.TextField(blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
