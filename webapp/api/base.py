"""What the API's nouns share. Keys are camelCase, like those of scenarios and results."""

from __future__ import annotations

from typing import Any, TypeVar, cast

from django.db.models import Model
from django.http import HttpResponse
from rest_framework import mixins, serializers, viewsets
from rest_framework.request import Request

from webapp.accounts.models import User

ModelT = TypeVar("ModelT", bound=Model)


class RowSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    createdAt = serializers.DateTimeField(source="created_at")
    createdBy = serializers.CharField(source="created_by", allow_null=True)


class RowViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[ModelT]):
    """Reads come from here; every write calls a service."""

    lookup_value_regex = "[0-9]{1,18}"

    @property
    def user(self) -> User:
        return cast(User, self.request.user)


def validated(serializer: type[serializers.Serializer[Any]], request: Request, partial: bool = False) -> dict[str, Any]:
    checked = serializer(data=request.data, partial=partial)
    checked.is_valid(raise_exception=True)
    # A mistyped optional field would otherwise be dropped in silence.
    if unknown := sorted(set(request.data) - set(checked.fields) - {"csrfmiddlewaretoken"}):
        raise serializers.ValidationError({unknown[0]: f"Unknown field. Known: {', '.join(checked.fields)}."})
    return dict(checked.validated_data)


def stored_json(data: bytes) -> HttpResponse:
    return HttpResponse(data, content_type="application/json")
