import json

import pytest
import yaml

from simulator.errors import InputError
from simulator.scenario import parse_scenario
from simulator.scenario.schema import scenario_document
from tests.builders import a_node, a_scenario, an_app, run
from tests.controllers.descheduler.builders import RETIRING, TAINTS, a_policy, a_profile, deschedule

CLUSTER = [a_node("old", taints=RETIRING), a_node("new"), *an_app("web", 1, ["old"])]
POLICY = a_policy(a_profile(TAINTS))
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"policy.yaml": yaml.dump(POLICY), "key": "hunter2"}}
FORMS = {
    "bare": POLICY,
    "text": yaml.dump(POLICY),
    "ConfigMap": CONFIG_MAP,
    "a rendered chart": yaml.dump_all([{"kind": "ServiceAccount"}, CONFIG_MAP]),
    "chart values": {"kind": "CronJob", "deschedulerPolicy": {"profiles": POLICY["profiles"]}},
    "with a provider": POLICY | {"metricsProviders": [{"prometheus": {"url": "https://me:hunter2@metrics.example"}}]},
}


@pytest.mark.parametrize("policy", FORMS.values(), ids=list(FORMS))
def test_forms_of_a_policy_are_stored_without_secrets_and_run_alike(policy):
    stored = scenario_document(parse_scenario(a_scenario({"deschedule": {"policy": policy}})))

    result = run(CLUSTER, *stored["spec"]["steps"])

    assert "hunter2" not in json.dumps(stored)
    assert (result.summary.evicted, result.steps[0].data["warnings"]) == (1, [])


def one(strategy, evictor=None, **args):
    return a_policy(a_profile(strategy, evictor, **args))


def low(under, over):
    return one("LowNodeUtilization", thresholds=under, targetThresholds=over)


EVICTOR, ARGS = "profiles[0].pluginConfig[0].args", "profiles[0].pluginConfig[1].args"
MALFORMED = {
    "apiVersion": POLICY | {"apiVersion": "descheduler/v1alpha1"},
    "strategies": {"strategies": {}},
    "profiles": {"profile": POLICY["profiles"]},
    "maxNoOfPodsToEvictTotal": POLICY | {"maxNoOfPodsToEvictTotal": -1},
    "nodeSelector": POLICY | {"nodeSelector": "a in b"},
    "profiles[0].pluginConfig[0].name": a_policy({"pluginConfig": [{"name": "RemoveDuplicate"}]}),
    "profiles[0].plugins.balance.enabled[0]": a_policy({"plugins": {"balance": {"enabled": [TAINTS]}}}),
    "profiles[0].plugins.deschedule.enabled[0]": a_policy({"plugins": {"deschedule": {"enabled": ["Nope"]}}}),
    f"{ARGS}.thresholds": low({}, {"cpu": 50}),
    f"{ARGS}.thresholds.cpu": low({"cpu": 60}, {"cpu": 50}),
    f"{ARGS}.targetThresholds": low({"cpu": 20}, {"memory": 50}),
    f"{ARGS}.targetThresholds.cpu": low({"cpu": 20}, {"cpu": 150}),
    f"{ARGS}.namespaces": one(TAINTS, namespaces={"include": ["a"], "exclude": ["b"]}),
    f"{ARGS}.labelSelector.matchExpressions[0]": one(
        TAINTS, labelSelector={"matchExpressions": [{"key": "a", "operator": "In"}]}
    ),
    f"{ARGS}.maxPodLifeTimeSeconds": one("PodLifeTime"),
    f"{ARGS}.states[0]": one("PodLifeTime", states=["Runing"]),
    f"{ARGS}.conditions[0]": one("PodLifeTime", conditions=[{}]),
    f"{ARGS}.podRestartThreshold": one("RemovePodsHavingTooManyRestarts"),
    f"{ARGS}.nodeAffinityType": one("RemovePodsViolatingNodeAffinity"),
    f"{EVICTOR}.nodeFit": one(TAINTS, {"nodeFit": "yes"}),
    f"{EVICTOR}.minPodAge": one(TAINTS, {"minPodAge": "2d"}),
    f"{EVICTOR}.priorityThreshold": one(TAINTS, {"priorityThreshold": {"name": "a", "value": 1}}),
    f"{EVICTOR}.priorityThreshold.name": one(TAINTS, {"priorityThreshold": {"name": "absent"}}),
    f"{EVICTOR}.podProtections": one(
        TAINTS, {"ignorePvcPods": True, "podProtections": {"extraEnabled": ["PodsWithPVC"]}}
    ),
}


@pytest.mark.parametrize(("field", "policy"), MALFORMED.items(), ids=list(MALFORMED))
def test_a_malformed_policy_is_refused_by_field(field, policy):
    with pytest.raises(InputError) as caught:
        run(CLUSTER, {"deschedule": {"policy": policy}})

    assert caught.value.field == f"spec.steps[0].deschedule.policy.{field}"


def test_an_unknown_field_is_ignored_as_by_the_descheduler_and_pointed_out():
    result = deschedule(CLUSTER, TAINTS, {"nodefit": True})

    assert result.summary.evicted == 1
    assert any(f"{EVICTOR}.nodefit" in text and "'nodeFit'" in text for text in result.assumptions)


def test_a_strategy_that_does_nothing_says_why():
    result = deschedule(CLUSTER, "LowNodeUtilization", thresholds={"cpu": 10}, targetThresholds={"cpu": 90})

    assert result.steps[0].summary.endswith("LowNodeUtilization does nothing: no node is above a target.")
