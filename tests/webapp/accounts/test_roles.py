"""Every route, with every method, as each role and as nobody."""

import re

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver

from webapp.accounts import people, services

ROLES = ["viewer", "editor", "administrator"]
METHODS = ["get", "post", "put", "patch", "delete"]
OPEN = r"/sign-in/.*|/oidc/.*"
ANYBODYS = r"/sign-out/|(/api/v1)?/tokens/.*|/api/v1/users/me/|/password/"
ADMINISTRATORS = (
    r"(/api/v1)?/(users|audit)/.*|.*/credentials/.*|/destinations/(new|.*/(edit|delete|test))/"
    r"|/deliveries/.*/retry/|/plugins/addresses/.+"
)
ADMINISTRATORS_WRITE = r"/api/v1/(addresses|destinations|deliveries)/.*"
# Forms that only ask, and forms that only editors can send.
VIEWERS_POST = r"/scenarios/matches/.*"
EDITORS_READ = r"/(schedules|clusters)/(new|.*/edit)/"
NO_SUCH_ROW = "999"


def routes(patterns=None, prefix="/"):
    """A path for every route there is, so that a new one cannot be forgotten. With the methods of an API route."""
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        part = re.sub(r"\(\?P<.*?\)|<.*?>", NO_SUCH_ROW, str(entry.pattern)).strip("^$")
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, prefix + part)
        else:
            yield from (
                (method, prefix + part) for method in METHODS if method in getattr(entry.callback, "actions", METHODS)
            )


def least_role(method, path):
    if re.fullmatch(ANYBODYS, path) or re.fullmatch(VIEWERS_POST, path):
        return "viewer"
    if re.fullmatch(ADMINISTRATORS, path) or (method != "get" and re.fullmatch(ADMINISTRATORS_WRITE, path)):
        return "administrator"
    return "viewer" if method == "get" and not re.fullmatch(EDITORS_READ, path) else "editor"


def guarded():
    return [(method, path) for method, path in routes() if not re.fullmatch(OPEN, path)]


def takes_a_token(path):
    return path.startswith(("/api/", "/metrics"))


def test_no_route_answers_a_stranger(client, installation):
    assert ("get", f"/api/v1/runs/{NO_SUCH_ROW}/result/") in guarded()
    for method, path in guarded():
        response = getattr(client, method)(path)
        if takes_a_token(path):
            assert response.status_code == 401, (method, path)
        else:
            assert response.status_code == 302 and response.url.startswith("/sign-in/"), (method, path)


@pytest.mark.parametrize("role", ROLES)
def test_a_role_is_refused_exactly_what_is_above_it(installation, role):
    user, browser = people.create_user("someone", role), Client()
    script = Client(headers={"Authorization": f"Bearer {services.create_token(user)}"})
    browser.force_login(user)
    refused = set()
    for method, path in guarded():
        if getattr(script if takes_a_token(path) else browser, method)(path).status_code == 403:
            refused.add((method, path))
        if path == "/sign-out/":
            browser.force_login(user)

    assert refused == {route for route in guarded() if ROLES.index(least_role(*route)) > ROLES.index(role)}
