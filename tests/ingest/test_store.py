import io
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest
import zstandard

from simulator.errors import InputError
from simulator.ingest import load_snapshot, podindex, read_snapshot, snapshot_of, store, write_snapshot
from simulator.ingest.sources import STORED_MAGIC
from tests.ingest.builders import (
    CLUSTER,
    CONTENTS,
    SECRET,
    a_container,
    a_deployment,
    a_node,
    a_pod,
    an_object,
    api_list,
    as_json,
    bare,
    contents,
    load,
    owned_by,
)  # fmt: skip

SECRETIVE = [a_container(command=[SECRET], env=[{"name": "K", "value": SECRET}])]
NOTES = {"kubectl.kubernetes.io/last-applied-configuration": SECRET, "karpenter.sh/do-not-disrupt": "true"}
RESIZING = {"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "3"}}}]}


def a_snapshot():
    meta = {"annotations": NOTES, "creationTimestamp": "2025-01-01T01:00:00+01:00"} | owned_by("ReplicaSet", "api")
    return snapshot_of(
        [
            CLUSTER,
            *(a_pod(f"api-{i}", meta=meta, containers=SECRETIVE) for i in range(3)),
            a_pod("resizing", status=RESIZING),
            a_pod("waiting", node="", status={"nominatedNodeName": "n2"}, tolerations=None),
            a_node("n3", meta={"annotations": NOTES, "managedFields": [{"manager": SECRET}]}),
            a_deployment(containers=SECRETIVE),
            an_object("Secret", "keys", data={"k": SECRET}),
            api_list("PodDisruptionBudget", an_object("", "b", spec={"selector": {}}))
            | {"apiVersion": "policy/v1beta1"},
            {"NodeList": None, "TemplateNodes": {"gpu": {"Node": bare(a_node("template"))}}},
        ]
    )


def stored(snapshot):
    write_snapshot(snapshot, file := io.BytesIO())
    return file.getvalue()


def everything(snapshot):
    """All that the engine can see."""
    shapes = list(dict.fromkeys(pod.shape for pod in snapshot.pods))
    objects = [*(kept for of_kind in snapshot.objects.values() for kept in of_kind), *snapshot.node_templates.values()]
    return (
        [msgspec.structs.asdict(p) | {"shape": shapes.index(p.shape), "raw": p.document()} for p in snapshot.pods],
        [(shape.namespace, shape.labels, shape.owner, shape.spec, shape.requests, shape.held) for shape in shapes],
        [msgspec.structs.asdict(kept) | {"raw": kept.document()} for kept in objects],
        (snapshot.kinds, snapshot.taken_at, snapshot.kubernetes_version, snapshot.warnings, [*snapshot.node_templates]),
    )


def test_reopening_gives_the_same_snapshot_from_the_index_alone(monkeypatch):
    data = stored(written := a_snapshot())
    monkeypatch.setattr(store, "decode_pod", None)

    assert everything(read_snapshot(io.BytesIO(data))) == everything(written)


def test_a_stale_index_is_not_used(monkeypatch):
    data = stored(written := a_snapshot())
    monkeypatch.setattr(podindex, "_decoder_stamp", lambda: bytes(32))
    monkeypatch.setattr(podindex, "decode_pod", None)

    assert everything(read_snapshot(io.BytesIO(data))) == everything(written)


def test_the_file_unzips_to_a_dump_without_secrets(tmp_path):
    data = stored(written := a_snapshot())

    lines = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data), read_across_frames=True).read()

    assert SECRET.encode() not in lines + podindex.index_pods(written.pods)
    assert contents(load(tmp_path, {"dump": lines}))[0] == contents(written)[0]


def test_a_stored_snapshot_is_a_path_like_any_other(tmp_path):
    data = stored(written := a_snapshot())

    alone = load(tmp_path, {"stored": data})
    joined = load(tmp_path, {"stored": data, "more": as_json(api_list("LimitRange"), a_node("n4"))})

    assert everything(alone) == everything(written)
    assert (len(joined.pods), len(joined.objects["Node"]), [*joined.node_templates]) == (7, 4, ["gpu"])
    assert not any("LimitRange" in warning for warning in joined.warnings)


def test_an_empty_snapshot_can_be_stored():
    assert contents(read_snapshot(io.BytesIO(stored(snapshot_of([]))))) == ([], [])


DAMAGE = {
    "newer": (lambda data: STORED_MAGIC + b"\2\0\0\0whatever", "format 2.*Upgrade"),
    "cut short": (lambda data: data[:-9], "damaged or cut short"),
    "only its start": (lambda data: data[:30], "damaged or cut short"),
    "changed": (lambda data: data[:-40] + bytes([data[-40] ^ 1]) + data[-39:], "damaged"),
    "something else": (lambda data: b"{}", "not a stored snapshot"),
}


@pytest.mark.parametrize(("damage", "pattern"), DAMAGE.values(), ids=list(DAMAGE))
def test_unreadable_files_are_explained(damage, pattern):
    with pytest.raises(InputError, match=pattern):
        read_snapshot(io.BytesIO(damage(stored(a_snapshot()))))


def test_limits_hold_for_stored_snapshots(monkeypatch):
    data = stored(a_snapshot())
    monkeypatch.setenv("WHATIF_MAX_PODS", "3")

    with pytest.raises(InputError, match="WHATIF_MAX_PODS"):
        read_snapshot(io.BytesIO(data))


def test_format_1_opens_for_ever():
    """Never write this fixture again: people keep files like it."""
    snapshot = load_snapshot([Path(__file__).parent / "fixtures" / "format-1.whatif"])

    assert contents(snapshot) == CONTENTS
    assert snapshot.kinds == {"Node", "Pod", "Deployment", "LimitRange"}
    assert (snapshot.taken_at, snapshot.kubernetes_version) == (datetime(2025, 1, 1, tzinfo=UTC), "v1.34.3")
    assert snapshot.node_templates["gpu"].name == "template"
    assert snapshot.objects["Deployment"][0].replicas == 2
