"""Schemathesis, on every operation of the schema. No worker runs, so no address that it makes up is ever called."""

import os

import schemathesis
from django.core.wsgi import get_wsgi_application
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.webapp.builders import one_of_everything
from webapp.accounts import people, services

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "6"))
SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=ROUNDS, phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)  # fmt: skip


def test_no_request_gets_a_500(api, run_jobs):
    one_of_everything(api, run_jobs)
    # Whatever is done to the first account and its token, this one stays in.
    headers = {"Authorization": f"Bearer {services.create_token(people.create_user('fuzzer', 'administrator'))}"}
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/?format=json", get_wsgi_application(), headers=headers)
    operations = sorted((each.ok() for each in schema.get_all_operations()), key=lambda each: each.method == "delete")
    rows = {path.split("/")[3]: None for path in schema.raw_schema["paths"] if "{id}" in path}
    ids = {noun: min((row["id"] for row in api.get(f"/api/v1/{noun}/").json()["results"]), default=1) for noun in rows}
    statuses, faults = set(), []

    for operation in operations:

        @SEEDED
        @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]))
        def call(case):
            if "{id}" in case.path:  # A made-up id would never get past the 404.
                case.path_parameters = {"id": ids[case.path.split("/")[3]]}
            response = case.call(headers=headers)
            statuses.add(response.status_code)
            if response.status_code >= 500:
                faults.append((case.method, case.path, case.query, case.body))

        call()

    assert faults == []
    assert len(operations) > 55 and {200, 201, 202, 204, 400, 409} <= statuses and 401 not in statuses
