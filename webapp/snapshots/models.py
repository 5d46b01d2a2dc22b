from __future__ import annotations

from datetime import datetime

from django.db import models

from webapp.clusters.models import Cluster
from webapp.jobs import files
from webapp.jobs.models import Job

UPLOADS = "uploads"
MOST_AGE_MINUTES = 100 * 365 * 24 * 60


class Snapshot(Job):
    """An import, and once that has succeeded, the summary of its stored file."""

    task_name = "snapshots.import"

    name = models.TextField()
    cluster = models.ForeignKey(Cluster, null=True, on_delete=models.PROTECT, related_name="snapshots")
    is_pulled = models.BooleanField(default=False)
    is_demo = models.BooleanField(default=False)
    file_names = models.JSONField(default=list)
    node_count = models.PositiveIntegerField(null=True)
    pod_count = models.PositiveIntegerField(null=True)
    counts = models.JSONField(default=dict)
    warnings = models.JSONField(default=list)
    taken_at = models.DateTimeField(null=True)
    kubernetes_version = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.name

    @property
    def as_of(self) -> datetime:
        """What its age counts from. An old dump that arrived just now is old."""
        return min(self.taken_at or self.created_at, self.created_at)

    @property
    def upload_folder(self) -> str:
        return f"{UPLOADS}/{self.key}"

    def upload(self, index: int) -> str:
        """Numbered: a name that the user chose never reaches the file system."""
        return f"{self.upload_folder}/{index}"

    def tidy_up(self) -> None:
        files.remove_folder(self.upload_folder)
        super().tidy_up()
