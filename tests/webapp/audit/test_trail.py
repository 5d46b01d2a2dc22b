from django.apps import apps

from tests.webapp.builders import created, queue_run, upload
from webapp.accounts.services import create_sign_in_link
from webapp.alerts.models import Delivery
from webapp.audit.models import Entry
from webapp.audit.trail import AUDITED


def trail(api, kind):
    rows = api.get(f"/api/v1/audit/?kind={kind}").json()["results"]
    return [(row["actor"], row["action"], row["name"], row["detail"]) for row in reversed(rows)]


def test_changes_are_recorded_and_refusals_are_not(api):
    cluster = f"/api/v1/clusters/{created(api.post('/api/v1/clusters/', {'name': 'prod'}))}/"
    api.post("/api/v1/clusters/", {"name": "prod"})
    api.patch(cluster, {"name": "prod"})
    api.patch(cluster, {"name": "live", "description": "Ours"})
    api.delete(cluster)

    assert trail(api, "cluster") == [
        ("admin", "created", "prod", ""),
        ("admin", "changed", "live", "name: prod → live; description"),
        ("admin", "deleted", "live", ""),
    ]


def test_a_runs_life_is_recorded(api):
    run = f"/api/v1/runs/{queue_run(api, upload(api))}/"
    api.post(f"{run}cancel/")
    api.patch(run, {"pinned": True})

    assert [row[1::2] for row in trail(api, "run")] == [
        ("created", ""),
        ("cancelled", ""),
        ("changed", "pinned: False → True"),
    ]


def test_sign_ins_are_recorded_and_secrets_never(api, client, user):
    api.patch(f"/api/v1/users/{user.pk}/", {"password": "correct horse"})
    for name, password in (("correct horse", "x"), ("admin", "x"), ("admin", "correct horse")):
        client.post("/sign-in/", {"username": name, "password": password})

    assert trail(api, "user")[1:] == [
        ("admin", "changed", "admin", "password"),
        ("", "failed to sign in", "unknown", ""),
        ("", "failed to sign in", "admin", ""),
        ("admin", "signed in", "admin", ""),
    ]
    assert "horse" not in str(list(Entry.objects.values()))


def test_every_kind_of_row_that_people_make_is_audited():
    ours = {model._meta.label for model in apps.get_models() if model.__module__.startswith("webapp.")}
    by_the_server = {"accounts.Reply", "audit.Entry", "runs.SweepPart", "schedules.Rerun", "schedules.Timer"}
    recorded_by_name = {"accounts.SignInLink", "alerts.Delivery"}

    assert ours - set(AUDITED) == by_the_server | recorded_by_name


def test_what_is_neither_a_save_nor_a_delete_is_recorded(api, client, user):
    client.get(create_sign_in_link(user))
    client.post("/sign-out/")
    hook = {"name": "ops", "kind": "webhook", "target": "https://hooks.invalid/"}
    delivery = created(api.post(f"/api/v1/destinations/{created(api.post('/api/v1/destinations/', hook))}/test/"))
    Delivery.objects.update(status="failed")
    created(api.post(f"/api/v1/deliveries/{delivery}/retry/"))

    assert [row[:2] for kind in ("user", "destination", "delivery") for row in trail(api, kind)][1:] == [
        ("", "made a sign-in link for"),
        ("admin", "signed in"),
        ("admin", "signed out"),
        ("admin", "created"),
        ("admin", "tested"),
        ("admin", "retried"),
    ]
