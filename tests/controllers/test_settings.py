"""Applying what makes no pods."""

from tests.builders import a_node, a_workload, an_app, an_object, apply, counts, run

AGENT = an_app("agent", 1, ["n0"], "DaemonSet")


def test_an_applied_node_joins_with_its_daemons():
    result = run([a_node("n0", 1), *AGENT], apply(a_node("n1", 2), a_workload("web", 1, 2)))

    assert counts(result, "nodes_added", "placed", "pending") == {"nodes_added": 1, "placed": 1, "pending": 1}


def test_a_node_keeps_its_size_and_labels_and_its_new_taints_take_effect():
    tainted = an_object("Node", "n0", labels={"new": "1"}, spec={"taints": [{"key": "x", "effect": "NoExecute"}]})
    picky = a_workload("picky", nodeSelector={"new": "1", "old": "1"}, tolerations=[{"operator": "Exists"}])

    result = run([a_node("n0", labels={"old": "1"}), *an_app("web", 1, ["n0"])], apply(tainted, picky))

    assert [each.workload for each in result.placements] == ["default/picky"]
    assert [each.workload for each in result.evictions] == ["default/web"]


def test_a_quota_on_objects_is_not_modelled():
    quota = an_object("ResourceQuota", "team", spec={"hard": {"count/deployments.apps": "0"}})

    (gap,) = run([a_node("n0"), quota], apply(a_workload("web"))).not_modelled

    assert gap.what == "the limit on count/deployments.apps of quota default/team is not checked"


def test_an_autoscaler_that_would_add_replicas_is_not_modelled():
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": 5, "maxReplicas": 9}

    result = run([a_node("n0")], apply(a_workload("web", 1, 2), an_object("HorizontalPodAutoscaler", "web", spec=spec)))

    assert "from 2 to its minReplicas of 5" in result.not_modelled[0].what
