from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone
from django.utils.dateparse import parse_datetime

from tests.fixtures.web import api_for
from tests.webapp.builders import created
from webapp.accounts import people
from webapp.accounts.models import User

PASSWORD = "correct horse battery"


def with_token(token):
    return Client(headers={"Authorization": f"Bearer {token}"})


def test_a_token_has_its_users_present_role_until_it_is_revoked(api):
    user = created(api.post("/api/v1/users/", {"username": "ci", "role": "editor"}))
    issued = api.post("/api/v1/tokens/", {"name": "pipeline", "user": "ci"}).json()
    ci = with_token(issued["token"])
    assert ci.post("/api/v1/clusters/", {"name": "a"}).status_code == 201

    api.patch(f"/api/v1/users/{user}/", {"role": "viewer"})
    assert "needs the editor role" in ci.post("/api/v1/clusters/", {"name": "b"}).json()["error"]
    listed = api.get(f"/api/v1/tokens/{issued['id']}/").json()
    assert listed["lastUsedAt"] and "token" not in listed

    api.delete(f"/api/v1/tokens/{issued['id']}/")
    assert ci.get("/api/v1/clusters/").status_code == 401


def test_others_tokens_are_out_of_reach_and_a_token_cannot_outlive_itself(api):
    [administrators] = api.get("/api/v1/tokens/").json()["results"]
    editor = api_for(people.create_user("ed", "editor"))

    assert [row["user"] for row in editor.get("/api/v1/tokens/").json()["results"]] == ["ed"]
    assert editor.delete(f"/api/v1/tokens/{administrators['id']}/").status_code == 404
    assert editor.post("/api/v1/tokens/", {"name": "x", "user": "admin"}).status_code == 403
    expiry = editor.post("/api/v1/tokens/", {"name": "x", "days": 3000}).json()["expiresAt"]
    assert parse_datetime(expiry) < timezone.now() + timedelta(days=91)


@pytest.mark.parametrize("change", [{"role": "editor"}, {"active": False}])
def test_the_last_administrator_stays(api, user, change):
    assert api.patch(f"/api/v1/users/{user.pk}/", change).status_code == 409
    people.create_user("second", "administrator")
    assert api.patch(f"/api/v1/users/{user.pk}/", change).status_code == 200


@pytest.mark.parametrize(
    ("fields", "status"), [({"password": "password"}, 400), ({"username": "a b"}, 400), ({"username": "admin"}, 409)]
)
def test_a_bad_account_is_not_made(api, fields, status):
    assert api.post("/api/v1/users/", {"username": "new", "role": "viewer"} | fields).status_code == status
    assert User.objects.count() == 1


def test_guessing_locks_that_account_and_no_other(installation):
    for name in ("target", "other"):
        people.create_user(name, "viewer", PASSWORD)

    def sign_in(name, password):
        return Client().post("/sign-in/", {"username": name, "password": password})

    assert [sign_in("target", "guess").status_code for _ in range(5)] == [200] * 4 + [429]
    assert b"Too many failed attempts" in sign_in("target", PASSWORD).content
    assert sign_in("other", PASSWORD).status_code == 302


def test_pages_and_api_share_one_allowance_for_each_user(api, signed_in, settings):
    settings.MAX_REQUESTS_PER_MINUTE = 2
    assert [api.get("/api/v1/runs/").status_code, signed_in.get("/").status_code] == [200, 200]

    for refusal in (signed_in.get("/"), api.get("/api/v1/runs/")):
        assert refusal.status_code == 429 and 0 < int(refusal["Retry-After"]) <= 60
    assert refusal.json()["code"] == "throttled"
    assert api_for(people.create_user("other", "viewer")).get("/api/v1/runs/").status_code == 200


def test_a_change_from_an_older_read_does_not_undo_a_deactivation(installation):
    stale = people.create_user("leaver", "editor")
    people.update_user(User.objects.get(pk=stale.pk), is_active=False)

    assert not people.update_user(stale, password=PASSWORD).is_active
