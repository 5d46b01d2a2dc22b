from tests.webapp.builders import created, queue_run, upload
from webapp.audit.models import Entry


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
