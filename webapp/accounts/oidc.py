"""Single sign-on. mozilla-django-oidc runs the flow; this finds the provider's endpoints and maps groups to roles."""

from __future__ import annotations

import logging
import re
from functools import lru_cache
from typing import Any

import jwt
import requests
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.views import View
from mozilla_django_oidc import auth, views

from webapp.accounts.models import Role, User

logger = logging.getLogger(__name__)

_DISCOVERED = {
    "OIDC_OP_AUTHORIZATION_ENDPOINT": "authorization_endpoint",
    "OIDC_OP_TOKEN_ENDPOINT": "token_endpoint",
    "OIDC_OP_USER_ENDPOINT": "userinfo_endpoint",
    "OIDC_OP_JWKS_ENDPOINT": "jwks_uri",
}


@lru_cache(maxsize=1)
def _provider(issuer: str) -> dict[str, Any]:
    response = requests.get(f"{issuer.rstrip('/')}/.well-known/openid-configuration", timeout=settings.OIDC_TIMEOUT)
    response.raise_for_status()
    return dict(response.json())


def _setting(name: str, *default: Any) -> Any:
    if name in _DISCOVERED:
        return _provider(settings.OIDC_ISSUER)[_DISCOVERED[name]]
    return getattr(settings, name, *default)


def _role_of(claims: dict[str, Any]) -> str | None:
    claimed = claims.get(settings.OIDC_GROUPS_CLAIM)
    groups = {"*", *map(str, claimed if isinstance(claimed, list) else [claimed] if claimed else [])}
    return next((role for role in reversed(Role.values) if groups & set(settings.OIDC_GROUPS[role])), None)


class Backend(auth.OIDCAuthenticationBackend):  # type: ignore[misc]
    get_settings = staticmethod(_setting)
    get_user = ModelBackend.get_user  # The library's would keep a deactivated user signed in.

    def __init__(self) -> None:
        """Django makes one for every request, and the provider must be needed only to sign in."""

    def authenticate(self, request: HttpRequest | None, **credentials: Any) -> Any:
        if "nonce" not in credentials:
            return None
        super().__init__()
        return super().authenticate(request, **credentials)

    def get_or_create_user(self, access_token: str, id_token: str, payload: dict[str, Any]) -> User | None:
        """By subject, never by name or address: those a user can often choose."""
        issuer, audience = _provider(settings.OIDC_ISSUER)["issuer"], payload.get("aud")
        ours = settings.OIDC_RP_CLIENT_ID in (audience if isinstance(audience, list) else [audience])
        if payload.get("iss") != issuer or not ours:
            raise SuspiciousOperation("The ID token is from another issuer, or for another client.")
        claims = self.get_userinfo(access_token, id_token, payload) | payload
        subject, role = f"{issuer} {payload['sub']}", _role_of(claims)
        user = User.objects.filter(oidc_subject=subject).first()
        if role is None:
            if user:
                _shut_out(user)
            return None
        if user is None:
            user = User(username=_free_username(claims), oidc_subject=subject)
            user.set_unusable_password()
        user.role, user.email = role, str(claims.get("email") or "")[:254]
        user.save()
        return user


def _shut_out(user: User) -> None:
    for token in user.tokens.all():
        token.secret.delete()
    user.set_unusable_password()  # A new random one, which ends every session.
    user.save()


def _free_username(claims: dict[str, Any]) -> str:
    wanted = re.sub(r"[^\w.@+-]", "-", str(claims.get("preferred_username") or claims.get("email") or claims["sub"]))
    name, number = wanted[:140], 1
    while name == "admin" or User.objects.filter(username=name).exists():
        name = f"{wanted[:140]}-{(number := number + 1)}"
    return name


class _Start(views.OIDCAuthenticationRequestView):  # type: ignore[misc]
    get_settings = staticmethod(_setting)


@login_not_required
def start(request: HttpRequest) -> HttpResponseBase:
    return _step(_Start, request)


@login_not_required
def finish(request: HttpRequest) -> HttpResponseBase:
    response = _step(views.OIDCAuthenticationCallbackView, request)
    if not request.user.is_authenticated and not len(messages.get_messages(request)):
        messages.error(request, "You were not let in. Ask an administrator which group gives access.")
    return response


def _step(view: type[View], request: HttpRequest) -> HttpResponseBase:
    if not settings.OIDC_ISSUER:
        raise Http404
    try:
        return view.as_view()(request)
    except (requests.RequestException, jwt.PyJWTError, SuspiciousOperation, KeyError) as error:
        logger.warning("Single sign-on failed: %r", error)
        messages.error(request, "Single sign-on failed. Try again; the server's log has the details.")
        return redirect(settings.LOGIN_URL)
