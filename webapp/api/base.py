"""What the API's nouns share. Keys are camelCase, like those of scenarios and results."""

from __future__ import annotations

from functools import partial
from typing import Any, TypeVar, cast

import django_filters
from django import forms
from django.db.models import Model, QuerySet
from django.http import HttpResponse
from rest_framework import mixins, serializers, viewsets
from rest_framework.request import Request

from webapp.accounts.models import User
from webapp.api.idempotency import once
from webapp.text import storable

ModelT = TypeVar("ModelT", bound=Model)


class RowSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    createdAt = serializers.DateTimeField(source="created_at")
    createdBy = serializers.CharField(source="created_by", allow_null=True)


class RowViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[ModelT]):
    """Reads come from here; every write calls a service."""

    lookup_value_regex = "[0-9]{1,18}"

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if handler := getattr(self, "post", None):
            self.post = partial(once, handler)

    @property
    def user(self) -> User:
        return cast(User, self.request.user)


class IdFilter(django_filters.Filter):  # type: ignore[misc]
    field_class = forms.IntegerField

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"min_value": 0, "max_value": 10**18} | kwargs)


def reference(rows: QuerySet[Any], **options: Any) -> serializers.PrimaryKeyRelatedField[Any]:
    missing = f"There is no {rows.model._meta.verbose_name} {{pk_value}}."
    return serializers.PrimaryKeyRelatedField(
        queryset=rows, pk_field=serializers.IntegerField(), error_messages={"does_not_exist": missing}, **options
    )


class _ByName(serializers.SlugRelatedField[Any]):
    default_error_messages = {"does_not_exist": "Nothing is named “{value}”."}

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(storable(str(data)))


def named(rows: QuerySet[Any], **options: Any) -> serializers.SlugRelatedField[Any]:
    return _ByName(slug_field="name", queryset=rows, **options)


def validated(serializer: type[serializers.Serializer[Any]], request: Request, partial: bool = False) -> dict[str, Any]:
    return _checked(serializer(data=request.data, partial=partial), "csrfmiddlewaretoken")


def queried(serializer: type[serializers.Serializer[Any]], request: Request) -> dict[str, Any]:
    return _checked(serializer(data=request.query_params), "format", "_")


def _checked(sent: serializers.Serializer[Any], *ignored: str) -> dict[str, Any]:
    sent.is_valid(raise_exception=True)
    # A mistyped optional field would otherwise be dropped in silence.
    if unknown := sorted(set(sent.initial_data) - {*sent.fields, *ignored}):
        raise serializers.ValidationError({unknown[0]: f"Unknown field. Known: {', '.join(sent.fields)}."})
    return dict(sent.validated_data)


def stored_json(data: bytes) -> HttpResponse:
    return HttpResponse(data, content_type="application/json")
