import json

import pytest

from simulator.errors import InputError
from simulator.scenario import parse_scenario, scenario_document
from tests.builders import a_container, a_node, a_scenario, a_workload, an_app, apply, run

FAIL, DOUBLE = {"fail": {}}, {"scale": {"factor": 2}}
CLUSTER = [a_node("node-1"), *an_app("web", 1, ["node-1"])]


def over(field, *values):
    return {"each": "value", "field": field, "values": list(values)}


def with_pod(**pod):
    return a_scenario(apply(a_workload("web", **pod)))


MISTAKES = {
    "a manifest": (a_workload("web"), "is a Deployment, not a Scenario. Put manifests in an apply step."),
    "unknown step": (a_scenario({"drian": {}}), "spec.steps[0]: unknown step 'drian'. Did you mean 'drain'?"),
    "unknown field": (a_scenario({"drain": {"node": []}}), "spec.steps[0].drain: unknown field 'node'. Did you mean"),
    "fields not indented": (a_scenario({"drain": None, "nodes": ["a"]}), "spec.steps[0]: must hold exactly one step"),
    "no nodes named": (a_scenario(DOUBLE, FAIL), "spec.steps[1].fail: names no nodes"),
    "two ways to scale": (a_scenario({"scale": {"factor": 2, "replicas": 1}}), "spec.steps[0].scale: needs exactly"),
    "bad selector": (a_scenario({"drain": {"selector": "a in"}}), "spec.steps[0].drain.selector: "),
    "unknown expectation": (a_scenario(expect={"maxpending": 0}), "Did you mean 'maxPending'?"),
    "bad quantity": (with_pod(containers=[a_container(memory="1GB")]), "Deployment default/web: spec.template.spec"),
    "bad claim template": (
        with_pod(volumes=[{"name": "v", "ephemeral": {"volumeClaimTemplate": "x"}}]),
        "volumes[0].ephemeral.volumeClaimTemplate: ",
    ),
    "bad label key": (
        with_pod(
            affinity={
                "podAffinity": {
                    "requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "a", "matchLabelKeys": [{}]}]
                }
            }
        ),
        "matchLabelKeys[0]: ",
    ),
    "nothing varies": (a_scenario(DOUBLE, sweep={"each": "node"}), "spec.sweep: no step takes the node"),
    "no values": (a_scenario(DOUBLE, sweep=over("steps[0].scale.factor")), "spec.sweep.values: is empty"),
    "a bad value": (a_scenario(DOUBLE, sweep=over("steps[0].scale.factor", 1, -1)), "spec.steps[0].scale.factor: "),
    "no such step": (a_scenario(steps=None, sweep=over("steps[0].scale.factor", 1)), "spec.sweep.field: "),
    "an idle field": (a_scenario(FAIL, sweep={"each": "node", "label": "a"}), "spec.sweep.label: has no effect"),
}


@pytest.mark.parametrize(("document", "message"), MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistake_names_the_file_and_the_field(document, message):
    with pytest.raises(InputError) as caught:
        parse_scenario(document, "mine.yaml")

    assert str(caught.value).startswith("mine.yaml: ")
    assert message in str(caught.value)


UNMATCHED = {
    "node": ({"drain": {"nodes": ["node1"]}}, "drain.nodes", "Did you mean 'node-1'?"),
    "label": ({"fail": {"selector": "kubernetes.io/hostnam=a"}}, "fail.selector", "'kubernetes.io/hostname'"),
    "zone": ({"removeNodes": {"zone": "z"}}, "removeNodes.zone", "Known: a."),
    "spot": ({"fail": {"spot": True}}, "fail.spot", "selector"),
    "pods": ({"drain": {"zone": "a", "podSelector": "app=wbe"}}, "drain.podSelector", "--show-labels"),
    "workload": ({"scale": {"name": "webb", "replicas": 1}}, "scale.name", "Did you mean 'web'?"),
    "workload label": ({"scale": {"selector": "app=db", "replicas": 1}}, "scale.selector", "Values of app: web."),
    "autoscaler": ({"scale": {"toHpaMax": True}}, "scale.toHpaMax", "Export horizontalpodautoscalers"),
}


@pytest.mark.parametrize(("step", "field", "fix"), UNMATCHED.values(), ids=list(UNMATCHED))
def test_matching_nothing_is_a_mistake(step, field, fix):
    with pytest.raises(InputError) as caught:
        run(CLUSTER, step)

    assert caught.value.field == f"spec.steps[0].{field}"
    assert fix in caught.value.fix


SECRETIVE = a_workload("api", containers=[a_container(env=[{"name": "KEY", "value": "hunter2"}], args=["hunter2"])])
CARRIERS = {
    "a manifest": a_scenario(apply(SECRETIVE)),
    "its text": a_scenario(apply(json.dumps(SECRETIVE))),
    "a swept value": a_scenario(apply(), sweep=over("steps[0].apply.manifests", [a_workload("a")], [SECRETIVE])),
    "swept text": a_scenario(apply(), sweep=over("steps[0].apply.manifests", json.dumps(SECRETIVE))),
}


@pytest.mark.parametrize("document", CARRIERS.values(), ids=list(CARRIERS))
def test_a_stored_scenario_is_redacted_and_reads_back_the_same(document):
    stored = scenario_document(parse_scenario(document))

    assert '"KEY"' in json.dumps(stored)
    assert "hunter2" not in json.dumps(stored)
    assert scenario_document(parse_scenario(stored)) == stored
