from __future__ import annotations

from datetime import timedelta
from typing import Any

from django.utils import timezone
from knox.auth import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from webapp.accounts.models import Token


class BearerAuthentication(TokenAuthentication):  # type: ignore[misc]
    def authenticate_credentials(self, token: bytes) -> Any:
        # knox would crash on bytes that are not UTF-8, and PostgreSQL on NUL.
        if not token.replace(b"_", b"").isalnum():
            raise AuthenticationFailed("Invalid token.")
        user, secret = super().authenticate_credentials(token)
        now = timezone.now()
        # Looked at first, since on SQLite even an UPDATE of nothing queues behind other writers.
        if (stale := Token.objects.filter(secret=secret).exclude(last_used_at__gt=now - timedelta(minutes=5))).exists():
            stale.update(last_used_at=now)
        return user, secret
