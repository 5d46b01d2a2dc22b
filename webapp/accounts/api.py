from __future__ import annotations

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts import people
from webapp.accounts.models import Token, User
from webapp.accounts.roles import Role, needs
from webapp.api.base import RowViewSet, validated


class UserSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    username = serializers.CharField()
    role = serializers.ChoiceField(Role.values)
    active = serializers.BooleanField(source="is_active")
    singleSignOn = serializers.BooleanField(source="uses_single_sign_on")
    lastSignIn = serializers.DateTimeField(source="last_login", allow_null=True)


class NewUserSerializer(serializers.Serializer[Any]):
    username = serializers.CharField(max_length=150)
    role = serializers.ChoiceField(Role.values)
    password = serializers.CharField(required=False, trim_whitespace=False, max_length=1000)


class UserChangeSerializer(serializers.Serializer[Any]):
    role = serializers.ChoiceField(Role.values)
    active = serializers.BooleanField(source="is_active")
    password = serializers.CharField(trim_whitespace=False, max_length=1000)


@needs(Role.ADMINISTRATOR)
class UserViewSet(RowViewSet[User]):
    """An account. It is deactivated rather than deleted, so that what it made keeps its author."""

    queryset = User.objects.all()
    serializer_class = UserSerializer
    filterset_fields = ["role", "username"]
    search_fields = ["username"]

    @extend_schema(request=NewUserSerializer, responses={201: UserSerializer})
    def create(self, request: Request) -> Response:
        return Response(UserSerializer(people.create_user(**validated(NewUserSerializer, request))).data, 201)

    @extend_schema(request=UserChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """409 if it would leave no administrator."""
        user = people.update_user(self.get_object(), **validated(UserChangeSerializer, request, partial=True))
        return Response(UserSerializer(user).data)

    @needs(Role.VIEWER)
    @action(detail=False)
    def me(self, request: Request) -> Response:
        """Whoever is asking."""
        return Response(UserSerializer(self.user).data)


class TokenSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    name = serializers.CharField()
    user = serializers.CharField()
    createdAt = serializers.DateTimeField(source="created_at")
    expiresAt = serializers.DateTimeField(source="secret.expiry")
    lastUsedAt = serializers.DateTimeField(source="last_used_at", allow_null=True)


class IssuedTokenSerializer(TokenSerializer):
    token = serializers.CharField(help_text="Shown only now.")


class NewTokenSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=200)
    days = serializers.IntegerField(min_value=1, max_value=people.MOST_TOKEN_DAYS, default=90)
    user = serializers.CharField(required=False, help_text="Whose it is; only an administrator may name another.")


@needs(Role.VIEWER)
class TokenViewSet(RowViewSet[Token]):
    """An API token, which has its user's role. Administrators see everybody's, others their own."""

    queryset = Token.objects.none()
    serializer_class = TokenSerializer
    search_fields = ["name", "user__username"]

    def get_queryset(self) -> QuerySet[Token]:
        return people.tokens_seen_by(self.user) if self.user.is_authenticated else Token.objects.none()

    @extend_schema(request=NewTokenSerializer, responses={201: IssuedTokenSerializer})
    def create(self, request: Request) -> Response:
        """A token made with a token expires no later than that one, unless that is an administrator's."""
        sent = validated(NewTokenSerializer, request)
        lifetime = timedelta(days=sent["days"])
        if (expiry := getattr(request.auth, "expiry", None)) and not self.user.is_administrator:
            lifetime = min(lifetime, expiry - timezone.now())
        token, secret = people.issue_token(people.token_owner(self.user, sent.get("user", "")), sent["name"], lifetime)
        return Response(TokenSerializer(token).data | {"token": secret}, 201)

    def destroy(self, request: Request, pk: str) -> Response:
        """Revokes it at once."""
        people.revoke_token(self.get_object())
        return Response(status=204)
