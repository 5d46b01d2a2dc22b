from tests.fixtures.web import api_for
from tests.webapp.builders import a_dump, a_file
from webapp.accounts import people
from webapp.accounts.models import Reply

KEY = {"Idempotency-Key": "one"}


def send(api, content=None):
    return api.post("/api/v1/snapshots/", {"file": a_file(content)}, format="multipart", headers=KEY)


def test_a_repeat_gets_the_first_answer_and_makes_nothing(api, run_jobs):
    first, second = send(api), send(api)
    run_jobs()

    assert (second.status_code, second.json(), second["Idempotent-Replayed"]) == (202, first.json(), "true")
    assert [row["nodes"] for row in api.get("/api/v1/snapshots/").json()["results"]] == [2]


def test_a_key_belongs_to_one_request_of_one_user(api):
    first = send(api)

    assert send(api, b"{}").status_code == 409
    assert api.post("/api/v1/clusters/", {"name": "prod"}, headers=KEY).status_code == 409
    assert send(api_for(people.create_user("other", "editor"))).json()["id"] != first.json()["id"]


def test_a_refusal_does_not_use_the_key_up(api):
    assert api.post("/api/v1/clusters/", {"name": ""}, headers=KEY).status_code == 400
    assert api.post("/api/v1/clusters/", {"name": "prod"}, headers=KEY).status_code == 201


def test_a_remembered_token_is_not_readable_in_the_database(api):
    token = api.post("/api/v1/tokens/", {"name": "ci"}, headers=KEY).json()["token"]

    assert token not in str(list(Reply.objects.values()))


def test_a_dump_sent_as_the_body_is_the_same_request_only_for_the_same_cluster(api):
    def push(cluster):
        return api.post(f"/api/v1/snapshots/?cluster={cluster}", a_dump(), content_type="application/json", headers=KEY)

    assert [push(cluster).status_code for cluster in ("prod", "prod", "test")] == [202, 202, 409]
    assert [row["cluster"] for row in api.get("/api/v1/snapshots/").json()["results"]] == ["prod"]
