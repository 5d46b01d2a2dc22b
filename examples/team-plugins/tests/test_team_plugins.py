import pytest

from simulator.plugin_api import try_pod


def a_node(name, labels=None, gpus=0):
    room = {"cpu": "4", "memory": "8Gi", "pods": "110", "nvidia.com/gpu": str(gpus)}
    meta = {"name": name, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": meta, "status": {"allocatable": room}}


def a_pod(labels=None):
    spec = {"containers": [{"name": "app", "image": "app:1"}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "labels": labels or {}}, "spec": spec}


@pytest.mark.parametrize(("team", "fitting"), [("red", {"red", "shared"}), ("blue", {"shared"})])
def test_a_team_keeps_its_nodes(team, fitting):
    answer = try_pod(a_pod({"team": team}), [a_node("red", {"team": "red"}), a_node("shared")], "SameTeam")

    assert {name for name, node in answer.nodes.items() if node.fits} == fitting


def test_the_label_can_be_chosen():
    answer = try_pod(a_pod(), [a_node("n1", {"owner": "red"})], "SameTeam", {"label": "owner"})

    assert answer.message == "0/1 nodes are available: 1 node(s) belong to team red."


def test_gpu_nodes_come_last():
    assert try_pod(a_pod(), [a_node("a-gpu", gpus=1), a_node("plain")], "GpuLast").node == "plain"
