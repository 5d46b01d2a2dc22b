from typing import Any

from rest_framework.pagination import PageNumberPagination


class Paging(PageNumberPagination):
    page_size = 50
    page_size_query_param = "pageSize"
    max_page_size = 500

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        page = super().get_paginated_response_schema(schema)
        # The inherited `nullable` means nothing in OpenAPI 3.1.
        page["properties"] |= {key: {"type": ["string", "null"], "format": "uri"} for key in ("next", "previous")}
        return page
