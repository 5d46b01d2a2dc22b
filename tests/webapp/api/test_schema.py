import json
import re

import jsonschema
import pytest
from django.core.management import call_command

from tests.webapp.builders import a_scenario, one_of_everything


@pytest.fixture
def schema(api):
    return api.get("/api/v1/schema/?format=json").json()


def check(schema, reference, value):
    jsonschema.validate(value, reference | {"components": schema["components"]})


def test_the_schema_is_valid_openapi(installation, tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")

    assert "/api/v1/runs/{id}/result/" in (tmp_path / "schema.yaml").read_text()


def test_every_reference_resolves(schema):
    references = set(re.findall(r'"\$ref": "([^"]*)"', json.dumps(schema)))

    assert references <= {f"#/components/schemas/{name}" for name in schema["components"]["schemas"]}


def test_every_reply_is_as_the_schema_says(api, schema, run_jobs):
    one_of_everything(api, run_jobs)

    for path, operations in schema["paths"].items():
        if "get" not in operations or path.endswith(("/report/", "/junit/", "/csv/", "/export/")):
            continue
        row = api.get("/".join(path.split("/")[:4]) + "/").json().get("results", [{}])[0]
        for status, pk in (("200", row.get("id")), ("4XX", 10**9))[: 1 + ("{id}" in path)]:
            promised = operations["get"]["responses"][status]["content"]["application/json"]["schema"]
            itself = {each["name"]: pk for each in operations["get"].get("parameters", ()) if each.get("required")}
            itself.pop("id", None)
            check(schema, promised, api.get(path.format(id=pk), itself).json())


def test_the_schema_knows_the_steps(schema):
    document = {"$ref": "#/components/schemas/ScenarioDocument"}
    check(schema, document, a_scenario())

    with pytest.raises(jsonschema.ValidationError):
        check(schema, document, a_scenario({"drain": {"nodes": 3}}))


def test_the_browsable_page_needs_nothing_from_elsewhere_and_nothing_inline(signed_in):
    page = signed_in.get("/api/v1/docs/").text
    needed = re.findall(r'(?:src|href)="([^"]*)"', page)

    assert len(needed) >= 4 and "<style" not in page and "<script>" not in page
    assert all(url.startswith("/") and signed_in.get(url).status_code == 200 for url in needed)


def test_the_browsable_page_sends_a_stranger_to_sign_in(client, installation):
    assert client.get("/api/v1/docs/", headers={"Accept": "text/html"}).url == "/sign-in/?next=/api/v1/docs/"
