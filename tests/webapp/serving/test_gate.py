"""Bodies, as they really arrive at the web server."""

import json
import os
import shutil
import socket
import subprocess
from http.client import HTTPConnection, HTTPResponse
from urllib.parse import urlsplit

import pytest

from tests.fixtures.processes import PATIENCE_SECONDS
from tests.fixtures.server import WHATIF, environment
from tests.fixtures.set_ups import UPLOAD_MIB, signed_in_as
from tests.webapp.builders import a_dump, a_scenario

MIB = 2**20
LARGE_DUMP = a_dump() + b" " * 2 * MIB  # Past the limit of anything but a dump.


def started(front, path, token, framing, method="POST"):
    """A connection on which only the headers have been sent."""
    address = urlsplit(front.url)
    connection = socket.create_connection((address.hostname, address.port), PATIENCE_SECONDS)
    lines = [f"{method} {path} HTTP/1.1", f"Host: {address.netloc}", framing]
    lines += [f"Authorization: Bearer {front.tokens.get(token, token)}"] * bool(token)
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    return connection


def answer(connection):
    with connection, HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.read().decode()


DUMPS, WITHIN, PAST = "/api/v1/snapshots/", f"Content-Length: {2 * MIB}", f"Content-Length: {2**40}"
REFUSALS = {
    "no token": (DUMPS, "", WITHIN, 401, '"unauthenticated"'),
    "no token, no length": (DUMPS, "", "Transfer-Encoding: chunked", 401, '"unauthenticated"'),
    "a wrong token": (DUMPS, "whatif_wrong", PAST, 401, "Invalid token"),
    "a viewer": (DUMPS, "viewer", WITHIN, 403, "needs the editor role"),
    "an editor, for an address": ("/api/v1/addresses/", "editor", WITHIN, 403, "needs the administrator role"),
    "too large a dump": (DUMPS, "editor", PAST, 413, "WHATIF_MAX_UPLOAD_MIB"),
    "too large a scenario": ("/api/v1/scenarios/", "editor", WITHIN, 413, "WHATIF_MAX_SCENARIO_MIB"),
    "no such encoding": (DUMPS, "editor", "Content-Type: text/plain; a*=b''%ff", 400, "Content-Type"),
    "no such route": ("/api/v1/snapshots", "editor", WITHIN, 404, '"not_found"'),
    "a stranger's sign-in": ("/sign-in/", "", f"Content-Length: {MIB}", 413, "too large"),
    "a stranger's page": ("/snapshots/new/", "", WITHIN, 302, ""),
}


def test_a_body_is_refused_before_any_of_it_is_sent(front):
    for name, (path, token, framing, status, words) in REFUSALS.items():
        found, text = answer(started(front, path, token, framing))

        assert (found, words in text) == (status, True), (name, text)


def test_only_an_upload_may_be_as_large_as_a_dump(front):
    assert answer(started(front, DUMPS, "viewer", WITHIN, "GET"))[0] == 413


def test_a_doubled_first_slash_is_forgiven(front):
    assert answer(started(front, f"/{DUMPS}", "viewer", "Content-Length: 0", "GET"))[0] == 200


def test_an_endless_body_is_refused_at_the_limit(front):
    connection = started(front, DUMPS, "editor", "Transfer-Encoding: chunked")
    for size in [MIB] * UPLOAD_MIB + [1]:
        connection.sendall(b"%x\r\n%s\r\n" % (size, bytes(size)))
    status, text = answer(connection)

    assert (status, json.loads(text)["code"]) == (413, "too_large")


def test_half_a_body_stores_nothing_and_slow_ones_hold_nobody_up(front):
    half = json.dumps(a_scenario(name="half")).encode()  # Valid by itself, as the first lines of YAML often are.
    slow = [started(front, "/api/v1/scenarios/", "editor", f"Content-Length: {2 * len(half)}") for _ in range(20)]
    for connection in slow:
        connection.sendall(half)
    assert front.api.get("limits/")["maxUploadBytes"] == UPLOAD_MIB * MIB

    for connection in slow:
        with connection:
            connection.shutdown(socket.SHUT_WR)
            assert connection.recv(100) == b""
    assert front.api.get("scenarios/?name=half")["count"] == 0
    assert "Traceback" not in front.log


CURLS = {
    "form": ["-F", "file=@dump", "-F", "cluster=pushed"],
    "chunked form": ["-F", "file=@dump", "-F", "cluster=pushed", "-H", "Transfer-Encoding: chunked"],
    "body": ["--data-binary", "@dump"],
    "piped": ["-X", "POST", "-T", "-"],
}


def stored(front):
    return max(front.data_dir.glob("files/uploads/*/0"), key=os.path.getmtime).read_bytes()


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl_sends_a_dump_in_any_of_its_ways(front, tmp_path):
    for name, arguments in CURLS.items():
        (tmp_path / "dump").write_bytes(dump := LARGE_DUMP + name.encode())
        url = front.url + DUMPS + "?cluster=pushed" * ("-F" not in arguments)
        command = ["curl", "-sS", "--noproxy", "*", "-H", f"Authorization: Bearer {front.token}", *arguments, url]

        assert json.loads(subprocess.check_output(command, cwd=tmp_path, input=dump))["cluster"] == "pushed", name
        assert stored(front) == dump, name
    assert list((front.data_dir / "incoming").iterdir()) == []


def test_the_import_page_takes_a_large_dump_with_its_csrf_token_in_the_form(front):
    browser = signed_in_as(front, "editor")
    form = {"csrfmiddlewaretoken": browser.headers.pop("X-CSRFToken")}

    def send(dump, **fields):
        options = {"files": {"file": dump}, "data": fields, "headers": {"Accept": "application/json"}}
        return browser.post(f"{front.url}/snapshots/new/", **options)

    assert send(LARGE_DUMP, **form).json()["url"].startswith("/snapshots/") and stored(front) == LARGE_DUMP
    assert send(LARGE_DUMP).status_code == 403
    assert "Compress the dump" in send(bytes((UPLOAD_MIB + 1) * MIB), **form).json()["error"]


@pytest.mark.xdist_group("front")
@pytest.mark.parametrize("front", ["embedded"], indirect=True)
def test_push_does_not_send_what_would_be_refused(front, tmp_path):
    (tmp_path / "dump").write_bytes(bytes((UPLOAD_MIB + 1) * MIB))
    command = [WHATIF, "push", "--server", front.url, "--snapshot", tmp_path / "dump"]
    done = subprocess.run(command, env=environment(WHATIF_TOKEN=front.token), capture_output=True, text=True)

    assert done.returncode == 2 and "up to 3 MiB, and this one has 4.0" in " ".join(done.stderr.split())


def test_the_trail_has_the_address_that_a_trusted_proxy_gives(front):
    headers = {"Authorization": f"Bearer {front.token}", "X-Forwarded-For": "192.0.2.1, 192.0.2.7"}
    connection = HTTPConnection(urlsplit(front.url).netloc)
    connection.request("POST", "/api/v1/scenarios/", json.dumps(a_scenario(name="proxied")), headers)
    assert connection.getresponse().status == 201
    connection.close()

    assert [row["address"] for row in front.api.get("audit/?name=proxied")["results"]] == ["192.0.2.7"]
