import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.kube.quantity import LARGEST_AMOUNT, ResourceList, describe_amount, parse_milli, to_amounts, write_milli

THOUSANDTHS = [
    ("500m", 500), ("2", 2000), (2, 2000), (0.1, 100), (".5", 500), ("1.", 1000), ("+1", 1000), ("1k", 10**6),
    ("1Ki", 1024_000), ("1.5Gi", 1536 * 2**20 * 1000), ("1G", 10**12), ("129e6", 129 * 10**9), ("1E3", 10**6),
    ("1E", 10**21), ("1e-3", 1), ("1500u", 2), ("1n", 1), ("9007199254740993", 9007199254740993000),
]  # fmt: skip


@pytest.mark.parametrize(("written", "milli"), THOUSANDTHS)
def test_quantities_are_exact_and_round_up(written, milli):
    assert parse_milli(written) == milli


@pytest.mark.parametrize("written", ["", "1GB", "1gi", "1K", "1 Gi", "1,5", "Mi", "1e", "1e999", "nan", "\u0663", True])
def test_what_kubernetes_refuses_is_refused(written):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_milli(written)


@pytest.mark.parametrize(
    ("written", "pattern"), [({"cpu": "-1"}, "cpu.*negative"), ({"cpu": [1]}, "cpu"), (1, "mapping")]
)
def test_a_bad_list_names_the_resource(written, pattern):
    with pytest.raises(ValueError, match=pattern):
        ResourceList.parse(written)


def test_amounts_are_millicores_and_whole_units_that_fit_int64():
    parsed = ResourceList.parse({"cpu": "1.5", "memory": "1500m", "storage": "8Ei", "pods": None})

    assert to_amounts(parsed) == {"cpu": 1500, "memory": 2, "storage": LARGEST_AMOUNT}


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, 2**30), st.sampled_from([1, 1000, 1000 * 2**10, 1000 * 2**30]))
def test_written_quantities_read_back(count, unit):
    assert parse_milli(write_milli(count * unit)) == count * unit


@pytest.mark.parametrize(
    ("resource", "amount", "text"),
    [
        ("cpu", 250, "250m"),
        ("cpu", 1000, "1 core"),
        ("cpu", 3500, "3.5 cores"),
        ("memory", 310 * 2**20, "310 MiB"),
        ("hugepages-2Mi", 3 * 2**29, "1.5 GiB"),
        ("nvidia.com/gpu", 2048, "2048"),
    ],
)
def test_amounts_for_people(resource, amount, text):
    assert describe_amount(resource, amount) == text
