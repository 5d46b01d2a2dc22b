from __future__ import annotations

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.api.base import RowSerializer, RowViewSet, validated
from webapp.clusters import services
from webapp.clusters.models import Cluster


class ClusterChangeSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=200)
    description = serializers.CharField(required=False, allow_blank=True)


class ClusterSerializer(RowSerializer, ClusterChangeSerializer):
    pass


class ClusterViewSet(RowViewSet[Cluster]):
    """A name for a history of snapshots."""

    queryset = Cluster.objects.select_related("created_by")
    serializer_class = ClusterSerializer
    filterset_fields = ["name"]
    search_fields = ["name", "description"]

    @extend_schema(request=ClusterChangeSerializer, responses={201: ClusterSerializer})
    def create(self, request: Request) -> Response:
        cluster = services.create_cluster(user=self.user, **validated(ClusterChangeSerializer, request))
        return Response(ClusterSerializer(cluster).data, 201)

    @extend_schema(request=ClusterChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        cluster = self.get_object()
        change = validated(ClusterChangeSerializer, request, partial=True)
        services.update_cluster(
            cluster, change.get("name", cluster.name), change.get("description", cluster.description)
        )
        return Response(ClusterSerializer(cluster).data)

    def destroy(self, request: Request, pk: str) -> Response:
        """409 while it has snapshots."""
        services.delete_cluster(self.get_object())
        return Response(status=204)
