"""Schemathesis, on every operation of the schema, against the real web server of each set-up.

FUZZ_ROUNDS is the number of requests an operation, and FUZZ_SEED chooses them. `-s` prints the count of each status.
"""

import os
from collections import Counter

import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", "4")), int(os.environ.get("FUZZ_SEED", "0"))
SETTINGS = settings(
    database=None, deadline=None, max_examples=ROUNDS, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
_cases = []


def cases(api):
    """Making them takes longer than sending them, so both set-ups get the same."""
    if not _cases:
        schema = schemathesis.openapi.from_dict(api.get("schema/?format=json"))
        for operation in (each.ok() for each in schema.get_all_operations()):

            @seed(SEED)
            @SETTINGS
            @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]))
            def keep(case):
                _cases.append(case)

            keep()
    return sorted(_cases, key=lambda case: case.method.upper() == "DELETE")


def oldest(api, noun):
    """The first account and its token are the built-in administrator's, so we stay in whatever is done to them."""
    return min(row["id"] for row in api.get(f"{noun}/?pageSize=500")["results"])


def test_no_request_gets_a_500(front):
    api, statuses, faults = front.api, Counter(), []
    ids = {noun: oldest(api, noun) for noun in {case.path.split("/")[3] for case in cases(api) if "{id}" in case.path}}
    options = {"base_url": front.url, "headers": {"Authorization": f"Bearer {front.token}"}}

    with requests.Session() as session:
        session.trust_env = False
        for case in cases(api):
            if "{id}" in case.path:  # A made-up id would never get past the 404.
                case.path_parameters = {"id": ids[case.path.split("/")[3]]}
            response = session.request(**case.as_transport_kwargs(**options), allow_redirects=False, timeout=120)
            statuses[response.status_code] += 1
            if response.status_code >= 500 or (response.status_code >= 400 and b'"code"' not in response.content):
                faults.append((response.status_code, case.method, case.path, case.query, case.headers, case.body))

    operations = {(case.method, case.path) for case in cases(api)}
    print(f"{len(operations)} operations, {statuses.total()} requests: {sorted(statuses.items())}")
    assert faults == [], front.log[-6000:]
    assert len(operations) > 80 and {200, 201, 202, 204, 400, 409} <= set(statuses) and 401 not in statuses
