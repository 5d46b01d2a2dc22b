import json

import pytest
import yaml

from tests.webapp.builders import SECRET, a_file, a_scenario, an_apply_step, created
from webapp.scenarios.models import Scenario

AS_YAML = yaml.safe_dump(a_scenario())
BODIES = {
    "JSON": {"data": json.dumps(a_scenario()), "content_type": "application/json"},
    "YAML": {"data": AS_YAML, "content_type": "application/yaml"},
    "curl's default type": {"data": AS_YAML, "content_type": "application/x-www-form-urlencoded"},
    "from PowerShell": {"data": AS_YAML.replace("\n", "\r\n").encode("utf-16"), "content_type": "text/plain"},
    "a file": {"data": {"file": a_file(AS_YAML.encode(), "drain.yaml")}, "format": "multipart"},
}


@pytest.mark.parametrize("body", BODIES.values(), ids=list(BODIES))
def test_a_scenario_is_stored_however_it_is_sent(api, body):
    stored = api.get(f"/api/v1/scenarios/{created(api.post('/api/v1/scenarios/', **body))}/").json()

    assert stored["name"] == "drain-n1"
    assert stored["document"]["spec"]["steps"][0]["drain"]["nodes"] == ["n1"]


def test_manifests_are_redacted_on_every_save(api):
    pk = created(api.post("/api/v1/scenarios/", a_scenario(an_apply_step())))
    first = str(Scenario.objects.values().get())
    api.put(f"/api/v1/scenarios/{pk}/", a_scenario(an_apply_step(cpu="250m")))
    second = str(Scenario.objects.values().get())

    assert "app:1" in first and "250m" in second and SECRET not in first + second


BAD = {
    "unknown step": (a_scenario({"drian": {}}), "drain"),
    "unknown field": (a_scenario({"drain": {"nodez": ["n1"]}}), "nodez"),
    "invalid quantity": (a_scenario(an_apply_step(cpu="1 core")), "1 core"),
}


@pytest.mark.parametrize(("document", "words"), BAD.values(), ids=list(BAD))
def test_a_bad_scenario_is_refused_and_changes_nothing(api, document, words):
    pk = created(api.post("/api/v1/scenarios/", a_scenario(name="good")))

    for response in (api.post("/api/v1/scenarios/", document), api.put(f"/api/v1/scenarios/{pk}/", document)):
        assert response.status_code == 400 and words in response.json()["error"]
    assert [scenario.name for scenario in Scenario.objects.all()] == ["good"]


def test_applying_by_name_makes_then_replaces(api):
    first = api.post("/api/v1/scenarios/apply/", a_scenario())
    second = api.post("/api/v1/scenarios/apply/", a_scenario(expect={"maxPending": 0}))

    assert (first.status_code, second.status_code, second.json()["id"]) == (201, 200, first.json()["id"])
    assert second.json()["document"]["spec"]["expect"] == {"maxPending": 0}
