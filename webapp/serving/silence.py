"""uvicorn times only the gap after an answer, so a connection that never finishes its headers would stay for good."""

from __future__ import annotations

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol


class ImpatientProtocol(H11Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._look_later()

    def _look_later(self) -> None:
        self.loop.call_later(self.timeout_keep_alive, self._close_if_no_request_since, self.cycle)

    def _close_if_no_request_since(self, last: object) -> None:
        if self.cycle is last and (last is None or self.cycle.response_complete):
            self.transport.close()
        elif not self.transport.is_closing():
            self._look_later()
