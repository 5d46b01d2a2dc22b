import socket

import pytest

from tests.fixtures.processes import PATIENCE_SECONDS
from webapp.serving import server


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nHo"], ids=["nothing", "half the headers"])
def test_a_connection_that_brings_no_request_is_closed(monkeypatch, sent):
    monkeypatch.setattr(server, "LONGEST_SILENCE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as listener, server._web_server(listener):  # noqa: SIM117
        with socket.create_connection(listener.getsockname(), PATIENCE_SECONDS) as connection:
            connection.sendall(sent)

            assert connection.recv(1) == b""
