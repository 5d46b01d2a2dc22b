from __future__ import annotations

from typing import Any

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.db import models


class Role(models.TextChoices):
    """Each may do all that the one before it may."""

    VIEWER = "viewer"
    EDITOR = "editor"
    ADMINISTRATOR = "administrator"


class User(AbstractUser):
    role = models.CharField(max_length=16, choices=Role, default=Role.VIEWER)
    oidc_subject = models.TextField(blank=True, editable=False)

    class Meta:
        ordering = ["username"]
        constraints = [
            models.UniqueConstraint(
                fields=["oidc_subject"], condition=~models.Q(oidc_subject=""), name="one_per_subject"
            )
        ]

    def save(self, *args: Any, **kwargs: Any) -> None:
        if self._state.adding and self.is_superuser:  # as from `createsuperuser`
            self.role = Role.ADMINISTRATOR
        super().save(*args, **kwargs)

    def has_role(self, least: Role) -> bool:
        return Role.values.index(self.role) >= Role.values.index(least)

    @property
    def uses_single_sign_on(self) -> bool:
        return bool(self.oidc_subject)

    @property
    def can_edit(self) -> bool:
        return self.has_role(Role.EDITOR)

    @property
    def is_administrator(self) -> bool:
        return self.has_role(Role.ADMINISTRATOR)


class Token(models.Model):
    """What we know of an API token beyond the hash and expiry that knox keeps."""

    secret = models.OneToOneField("knox.AuthToken", on_delete=models.CASCADE, related_name="label")
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name


class Reply(models.Model):
    """The answer to a request that carried an idempotency key. Encrypted, since it may hold a new token."""

    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    key = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)
    fingerprint = models.CharField(max_length=64)
    status = models.PositiveSmallIntegerField(default=0)
    sealed_body = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_reply_per_key")]

    def __str__(self) -> str:
        return self.key


class SignInLink(models.Model):
    digest = models.CharField(max_length=64, primary_key=True)
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Sign-in link for {self.user}"


class Authored(models.Model):
    """Something a user made. The whole team sees it, and it outlives the account."""

    created_at = models.DateTimeField(auto_now_add=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+")

    class Meta:
        abstract = True
