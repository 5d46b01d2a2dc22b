from datetime import UTC, datetime

import pytest

from tests.webapp.builders import upload
from webapp.snapshots.models import Snapshot

CASES = {
    "": ["new", "old"],
    "_=1700000000": ["new", "old"],
    "pinned=true": ["old"],
    "pinned=1": ["old"],
    "pinned=0": ["new"],
    "pinned=FALSE": ["new"],
    "createdBefore=2021-01-01": ["old"],
    "createdAfter=2021-01-01T00:00:00Z": ["new"],
    "createdAfter=2019-01-01&pageSize=1&page=2": ["old"],
}


@pytest.mark.parametrize(("query", "names"), CASES.items())
def test_a_filter_chooses_rows(api, query, names):
    old, _ = upload(api, name="old"), upload(api, name="new")
    Snapshot.objects.filter(pk=old).update(pinned=True, created_at=datetime(2020, 1, 1, tzinfo=UTC))

    assert [row["name"] for row in api.get(f"/api/v1/snapshots/?{query}").json()["results"]] == names
