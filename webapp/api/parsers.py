from __future__ import annotations

import io
import json
from collections.abc import Mapping
from typing import IO, Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from rest_framework import parsers
from rest_framework.exceptions import ParseError

from simulator.limits import limits


class JSONParser(parsers.JSONParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        try:
            data = super().parse(io.BytesIO(read_limited(stream)), media_type, parser_context)
            _check_depth(data)
            json.dumps(data, ensure_ascii=False, allow_nan=False).encode()  # Python reads more than it can write.
        except RecursionError:
            raise ParseError(f"The JSON is nested too deeply: the limit is {limits().max_depth} levels.") from None
        except UnicodeEncodeError:
            raise ParseError("The JSON holds half of a surrogate pair, which is not a character.") from None
        except ValueError:
            raise ParseError("The JSON holds a number that is too large.") from None
        return data


def _check_depth(data: Any) -> None:
    level = [data]
    for _ in range(limits().max_depth):
        holders = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [inner for holder in holders for inner in holder]
    if any(isinstance(each, dict | list) for each in level):
        raise RecursionError


class RawParser(parsers.BaseParser):
    """The body as it came, whatever its declared type: `curl --data-binary` calls everything a form."""

    media_type = "*/*"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> dict[str, bytes]:
        return {"body": read_limited(stream)}


class DumpParser(parsers.FileUploadParser):
    """A body that is the dump itself, as from `curl --data-binary`. A large one goes to disk."""

    def get_filename(self, stream: IO[Any], media_type: str | None, parser_context: Mapping[str, Any]) -> str:
        return "upload"


def read_limited(stream: IO[Any]) -> bytes:
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    data: bytes = stream.read(limit + 1)
    if len(data) > limit:
        raise RequestDataTooBig
    return data
