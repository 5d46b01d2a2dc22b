"""Every page needs a signed-in user. A one-time link or a password gets one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET
from django_htmx.http import HttpResponseClientRefresh

from webapp.accounts.services import redeem_sign_in_link
from webapp.api.errors import refusal


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> Any:
        # htmx would follow a redirect and swap the sign-in page into a corner of the old one.
        if getattr(request, "htmx", False):
            return HttpResponseClientRefresh()
        if request.headers.get("Accept") == "application/json":  # The import page's script.
            return refusal(request, 401, "Your session has ended. Reload the page to sign in again.")
        return super().handle_no_permission(request, view_func)


class SignInView(LoginView):
    template_name = "accounts/sign_in.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(**context) | {"single_sign_on": bool(settings.OIDC_ISSUER)}


def locked_out(request: HttpRequest, *details: Any) -> HttpResponse:
    messages.error(request, "Too many failed attempts. Try again in 15 minutes, or use a link from “whatif link”.")
    context = {"form": AuthenticationForm(), "single_sign_on": bool(settings.OIDC_ISSUER)}
    return render(request, SignInView.template_name, context, status=429)


@login_not_required
@never_cache
@require_GET
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    if user := redeem_sign_in_link(secret):
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    elif not request.user.is_authenticated:
        messages.error(request, "That link was already used or has expired. Run “whatif link” for a new one.")
        return redirect(settings.LOGIN_URL)
    return redirect(settings.LOGIN_REDIRECT_URL)
