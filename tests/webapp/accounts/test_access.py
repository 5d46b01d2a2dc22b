from datetime import timedelta

import pytest
from django.test import Client
from knox.models import AuthToken

from simulator.errors import InputError
from webapp.accounts import services
from webapp.accounts.models import SignInLink


def is_signed_in(client):
    return "_auth_user_id" in client.session


def test_an_htmx_request_after_the_session_ended_reloads_the_page(client, installation):
    assert client.get("/", headers={"HX-Request": "true"})["HX-Refresh"] == "true"


def test_an_upload_after_the_session_ended_is_told_so(client, installation):
    assert "sign in again" in client.post("/snapshots/new/", headers={"Accept": "application/json"}).json()["error"]


def test_health_needs_no_token_and_answers_to_any_host_name(client, installation):
    assert client.get("/healthz", headers={"Host": "pod.invalid"}).json() == {"status": "ok"}


def test_another_host_name_is_refused_with_the_fix(client, installation):
    response = client.get("/sign-in/", headers={"Host": "other.invalid"})

    assert response.status_code == 400 and b"WHATIF_URL" in response.content


def test_pages_forbid_inline_script_and_style(client, installation):
    policy = client.get("/sign-in/")["Content-Security-Policy"]

    assert "default-src 'self'" in policy and "unsafe" not in policy


def test_a_link_signs_in_once(user):
    link, first, second = services.create_sign_in_link(user), Client(), Client()
    assert link.split("/")[2] not in SignInLink.objects.get().digest

    assert first.head(link).status_code == 405
    assert first.get(link).url == "/" and is_signed_in(first)
    assert b"already used" in second.get(link, follow=True).content and not is_signed_in(second)


def test_an_expired_link_is_refused_and_then_removed(client, user, settings):
    settings.SIGN_IN_LINK_LIFETIME = timedelta(seconds=-1)
    client.get(services.create_sign_in_link(user))
    services.remove_expired_links()

    assert not is_signed_in(client) and not SignInLink.objects.exists()


def test_a_deactivated_user_loses_link_and_token(client, api, user):
    link = services.create_sign_in_link(user)
    user.is_active = False
    user.save()
    client.get(link)

    assert not is_signed_in(client) and api.get("/api/v1/runs/").status_code == 401


def test_the_administrator_has_no_password_until_one_is_set(client, user):
    assert not user.has_usable_password()
    user.set_password("correct horse")
    user.save()

    client.post("/sign-in/", {"username": "admin", "password": "wrong"})
    assert not is_signed_in(client)
    client.post("/sign-in/", {"username": "admin", "password": "correct horse"})
    assert is_signed_in(client)
    client.post("/sign-out/")
    assert not is_signed_in(client)


def test_a_mistyped_user_gets_a_suggestion(user):
    with pytest.raises(InputError, match="Did you mean 'admin'"):
        services.active_user("admn")


def test_a_token_is_stored_hashed(user):
    token = services.create_token(user)

    assert token[-40:] not in str(list(AuthToken.objects.values()))


HEADERS = {
    "valid": (lambda user: f"Bearer {services.create_token(user)}", 200),
    "expired": (lambda user: f"Bearer {services.create_token(user, timedelta(seconds=-1))}", 401),
    "wrong ending": (lambda user: f"Bearer {services.create_token(user)[:-1]}x", 401),
    "not UTF-8": (lambda user: "Bearer \xff\xfe", 401),
    "empty": (lambda user: "Bearer", 401),
}


@pytest.mark.parametrize(("header", "status"), HEADERS.values(), ids=list(HEADERS))
def test_token_decides_access(client, user, header, status):
    assert client.get("/api/v1/runs/", headers={"Authorization": header(user)}).status_code == status


def test_a_session_reads_the_api_but_needs_a_csrf_token_to_write(user):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(user)

    assert browser.get("/api/v1/runs/").status_code == 200
    assert browser.post("/api/v1/clusters/", {"name": "prod"}).json()["code"] == "forbidden"
    assert browser.post("/api/v1/scenarios/", "a=b", "application/x-www-form-urlencoded").status_code == 403
