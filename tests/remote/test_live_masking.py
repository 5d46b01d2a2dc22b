import io
import re

import msgspec
import pytest

from simulator.demo import demo_documents
from simulator.ingest import snapshot_of
from simulator.kube.redact import redact
from simulator.remote.live_masking import mask_dump
from simulator.scenario import inspect_snapshot, parse_scenario, run_scenario
from tests.builders import a_disk, a_node, a_scenario, an_app, apart_from, mounts


def masked(objects):
    dump, out = io.BytesIO(msgspec.json.encode({"kind": "List", "items": list(map(redact, objects))})), io.BytesIO()
    codes = mask_dump(dump, out)
    return out.getvalue().decode(), codes, snapshot_of([msgspec.json.decode(out.getvalue())])


def test_the_demo_cluster_loses_its_names_and_keeps_its_state():
    objects = [each for each in demo_documents() if each["kind"] != "ConfigMap"]
    text, codes, snapshot = masked(objects)

    plain, hidden = inspect_snapshot(snapshot_of(objects)), inspect_snapshot(snapshot)
    for field in ("kinds", "resources", "zones", "pending"):
        assert getattr(hidden, field) == getattr(plain, field)
    assert len(hidden.eviction_refused) == len(plain.eviction_refused) > 0
    assert sorted(hidden.groups.values()) == sorted(plain.groups.values())
    namespaces = {pod.namespace for pod in snapshot_of(objects).pods} - {"default", "kube-system"}
    assert namespaces and not [name for name in namespaces if re.search(rf'[:,\[]"{name}"(?!:)', text)]
    assert len(set(codes.values())) == len(codes)


TEAM = [{"key": "team", "value": "Billing", "effect": "NoSchedule"}]
CASES = {
    "a volume's zone": [
        a_node("spare", zone="b"),
        *a_disk("data", "a"),
        *an_app("acme", 1, ["old"], volumes=mounts("data")),
    ],
    "anti-affinity": [a_node("spare"), *an_app("acme", 1, ["old", "spare"], affinity=apart_from("acme"))],
    "a capitalised toleration": [a_node("spare", taints=TEAM), *an_app("acme", 1, ["old"], tolerations=TEAM)],
    "a node selector": [
        a_node("spare", labels={"team": "Billing"}),
        *an_app("acme", 1, ["old"], nodeSelector={"team": "Billing"}),
    ],
    "a StatefulSet": [a_node("spare"), *an_app("acme-db", 1, ["old", "old"], kind="StatefulSet")],
}


@pytest.mark.parametrize("objects", CASES.values(), ids=list(CASES))
def test_a_drain_ends_the_same(objects):
    objects = [a_node("old"), *objects]
    text, codes, snapshot = masked(objects)

    def drain(snapshot, node):
        return run_scenario(snapshot, parse_scenario(a_scenario({"drain": {"nodes": [node]}}))).summary

    assert drain(snapshot, codes["old"]) == drain(snapshot_of(objects), "old")
    assert not re.search("acme|Billing|spare", text)
