"""The embedded broker: a folder a queue, a file a message.

kombu's own filesystem transport shows a message before it is written. Here a message appears, and is claimed, by
one atomic rename.
"""

from __future__ import annotations

import logging
import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any
from urllib.parse import quote

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads

logger = logging.getLogger(__name__)


class Channel(filesystem.Channel):
    # Every queue is addressed by name, so there is no routing table for processes to share.
    supports_fanout = False

    def get_table(self, exchange: str) -> Any:
        return virtual.Channel.get_table(self, exchange)

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        draft = self._folder(queue) / f"{time.time_ns():020}-{uuid.uuid4().hex}.draft"
        draft.write_text(dumps(payload), encoding="utf-8")
        draft.rename(draft.with_suffix(".msg"))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for message in self._messages(queue):
            try:
                claimed = message.rename(message.with_suffix(".claimed"))
            except FileNotFoundError:  # Another consumer was first.
                continue
            content = claimed.read_bytes()
            claimed.unlink()
            try:
                return loads(content)
            except ValueError:  # Cut short by a power loss. Its job is sent again from the database.
                logger.warning("Dropped the unreadable message %s", message)
        raise Empty

    def _purge(self, queue: str) -> int:
        messages = self._messages(queue)
        for message in messages:
            message.unlink(missing_ok=True)
        return len(messages)

    def _size(self, queue: str) -> int:
        return len(self._messages(queue))

    def _messages(self, queue: str) -> list[Path]:
        return sorted(self._folder(queue).glob("*.msg"), key=str)

    def _folder(self, queue: str) -> Path:
        folder = Path(self.transport_options["folder"], quote(queue, safe=""))
        folder.mkdir(parents=True, exist_ok=True)
        return folder


class Transport(filesystem.Transport):
    Channel = Channel
    # Celery's blocking mode will not do: its pool shares one lock, which a killed process holds for ever, and a full
    # worker idles for 2 s after each task.
    implements = filesystem.Transport.implements.extend(asynchronous=True, exchange_type=frozenset(["direct"]))

    def register_with_event_loop(self, connection: Any, loop: Any) -> None:
        loop.call_repeatedly(self.polling_interval, _deliver_waiting, self)


def _deliver_waiting(transport: Any) -> None:
    with suppress(Empty):  # Also raised when the worker has all it may take.
        while True:
            transport.cycle.get(transport._deliver)
