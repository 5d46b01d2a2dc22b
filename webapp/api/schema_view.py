from __future__ import annotations

from functools import cache
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpResponse
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.exceptions import NotAuthenticated
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response


class SchemaView(SpectacularAPIView):
    @extend_schema(exclude=True)
    def get(self, request: Request, *args: Any, **kwargs: Any) -> HttpResponse:
        renderer: Any = request.accepted_renderer
        headers = {"Content-Disposition": f'inline; filename="kube-whatif.{renderer.format}"'}
        return HttpResponse(_rendered(renderer.__class__), f"{renderer.media_type}; charset=utf-8", headers=headers)

    def handle_exception(self, exc: Exception) -> Response:
        response = super().handle_exception(exc)
        self.request.accepted_renderer, self.request.accepted_media_type = JSONRenderer(), JSONRenderer.media_type
        return response


class DocsView(SpectacularSwaggerSplitView):
    url_name, template_name = "api:schema", "api/docs.html"

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, NotAuthenticated) and "text/html" in self.request.headers.get("Accept", ""):
            return redirect_to_login(self.request.get_full_path())
        return super().handle_exception(exc)


@cache
def _rendered(renderer: type[BaseRenderer]) -> Any:
    """It takes a second or two, and never changes."""
    generator: Any = SchemaGenerator
    return renderer().render(generator().get_schema(public=True), renderer.media_type, {})
