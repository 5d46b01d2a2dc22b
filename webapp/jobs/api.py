from __future__ import annotations

from typing import TypeVar

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.api.base import RowSerializer, RowViewSet
from webapp.jobs import services
from webapp.jobs.models import Job, Status

JobT = TypeVar("JobT", bound=Job)


class JobSerializer(RowSerializer):
    status = serializers.ChoiceField(Status.values)
    progress = serializers.FloatField(help_text="From 0 to 1.")
    activity = serializers.CharField()
    cancelRequested = serializers.BooleanField(source="cancel_requested")
    error = serializers.SerializerMethodField()
    failure = serializers.SerializerMethodField(help_text="When failed: `input` or `internal`.")
    attempts = serializers.IntegerField(source="attempt")
    startedAt = serializers.DateTimeField(source="started_at", allow_null=True)
    finishedAt = serializers.DateTimeField(source="finished_at", allow_null=True)

    def get_error(self, job: Job) -> str | None:
        return job.error or None

    def get_failure(self, job: Job) -> str | None:
        return job.failure or None


class JobViewSet(RowViewSet[JobT]):
    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """A queued job is cancelled at once; a running one stops within moments. 409 once it has ended."""
        services.cancel(job := self.get_object())
        return Response(self.get_serializer(job).data)

    def destroy(self, request: Request, pk: str) -> Response:
        """409 while it is queued or running, or while something depends on it."""
        services.delete(self.get_object())
        return Response(status=204)
