from __future__ import annotations

from typing import Any

import django_filters
from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.api.base import stored_json, validated
from webapp.api.schema import RUN_RESULT, SCENARIO_DOCUMENT
from webapp.jobs.api import JobSerializer, JobViewSet
from webapp.runs import services
from webapp.runs.models import Run
from webapp.scenarios.models import Scenario
from webapp.snapshots.models import Snapshot


class RunSerializer(JobSerializer):
    snapshot = serializers.IntegerField(source="snapshot_id")
    scenario = serializers.IntegerField(source="scenario_id", allow_null=True)
    scenarioName = serializers.CharField(source="scenario_name")
    passed = serializers.BooleanField(allow_null=True)
    outcome = serializers.CharField(help_text="`ok`, `warning` or `problem`; empty until there is a result.")
    verdict = serializers.CharField()
    summary = serializers.DictField(allow_null=True, help_text="The result's `summary`.")


def _reference(rows: QuerySet[Any]) -> serializers.PrimaryKeyRelatedField[Any]:
    missing = f"There is no {rows.model._meta.verbose_name} {{pk_value}}."
    return serializers.PrimaryKeyRelatedField(
        queryset=rows, pk_field=serializers.IntegerField(), error_messages={"does_not_exist": missing}
    )


class NewRunSerializer(serializers.Serializer[Any]):
    snapshot = _reference(Snapshot.objects.all())
    scenario = _reference(Scenario.objects.all())


class RunFilter(django_filters.FilterSet):  # type: ignore[misc]
    cluster = django_filters.CharFilter("snapshot__cluster__name")

    class Meta:
        model = Run
        fields = ["status", "passed", "outcome", "pinned", "snapshot", "scenario"]


class RunViewSet(JobViewSet[Run]):
    """One scenario against one snapshot. Newest first."""

    queryset = Run.objects.select_related("created_by").defer("scenario_json")
    serializer_class = RunSerializer
    filterset_class = RunFilter
    search_fields = ["scenario_name", "verdict"]

    @extend_schema(request=NewRunSerializer, responses={202: RunSerializer})
    def create(self, request: Request) -> Response:
        """Queues a run. It waits if the snapshot is still being imported; 409 if that import came to nothing."""
        run = services.start_run(user=self.user, **validated(NewRunSerializer, request))
        return Response(RunSerializer(run).data, 202)

    @extend_schema(responses={200: RUN_RESULT})
    @action(detail=True)
    def result(self, request: Request, pk: str) -> HttpResponse:
        """The JSON of `whatif run`. 409 unless the run has succeeded."""
        return stored_json(services.result_json(self.get_object()))

    @extend_schema(responses={(200, "text/markdown"): OpenApiTypes.STR})
    @action(detail=True)
    def report(self, request: Request, pk: str) -> HttpResponse:
        """The result as Markdown, for a ticket or a pull request. 409 unless the run has succeeded."""
        run = self.get_object()
        page = run.get_absolute_url()
        link = settings.PUBLIC_URL + page if settings.PUBLIC_URL else request.build_absolute_uri(page)
        return HttpResponse(services.report_markdown(run, link), content_type="text/markdown; charset=utf-8")

    @extend_schema(responses={200: SCENARIO_DOCUMENT})
    @action(detail=True)
    def scenario(self, request: Request, pk: str) -> HttpResponse:
        """The scenario as it was when the run was queued."""
        return stored_json(self.get_object().scenario_json.encode())

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # The report is Markdown whatever was asked for, and its refusals are JSON.
        return super().perform_content_negotiation(request, force or self.action == "report")
