"""Who may do what, for pages and the API alike: viewers read, editors write, and `needs` marks the exceptions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.urls import resolve
from django.utils.deprecation import MiddlewareMixin
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from webapp.accounts.models import Role, User

__all__ = ["HasRole", "Role", "RoleMiddleware", "may_open", "needs", "require_role"]

ViewT = TypeVar("ViewT")


def needs(role: Role) -> Callable[[ViewT], ViewT]:
    """Sets the least role for every method of a view function, a view class or one API action."""

    def mark(view: ViewT) -> ViewT:
        view.role_needed = role  # type: ignore[attr-defined]
        return view

    return mark


def may_open(request: HttpRequest, path: str) -> bool:
    """For leaving out links that would only be refused."""
    role = getattr(resolve(path).func, "role_needed", Role.VIEWER)
    return isinstance(request.user, User) and request.user.has_role(role)


def require_role(user: User, method: str | None, *views: object) -> None:
    """The first of `views` that is marked decides."""
    usual = Role.VIEWER if method in SAFE_METHODS else Role.EDITOR
    role = next((view.role_needed for view in views if hasattr(view, "role_needed")), usual)
    if not user.has_role(role):
        raise PermissionDenied(f"This needs the {role} role, and yours is {user.role}. Ask an administrator.")


class RoleMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Callable[..., Any], args: Any, kwargs: Any) -> None:
        # The API is exempt from signing in here, as it reads its token later; `HasRole` then applies the same rule.
        if getattr(view, "login_required", True):
            assert isinstance(request.user, User)
            require_role(request.user, request.method, view, getattr(view, "view_class", None))


class HasRole(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        if not isinstance(request.user, User):
            return False
        require_role(request.user, request.method, getattr(view, str(request.method).lower(), None), view)
        return True
