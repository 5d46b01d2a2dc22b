import pytest
import yaml

from simulator.controllers.manager import open_simulation
from simulator.demo import demo_documents
from simulator.errors import InputError
from simulator.ingest import snapshot_of
from simulator.kube.decode import from_document
from simulator.kube.node import ARCH, HOSTNAME, INSTANCE_TYPE, ZONE
from simulator.nodegroups.specs import GroupSpec
from simulator.scenario import parse_scenario, scenario_document
from simulator.scenario.cluster_settings import with_cluster_settings
from tests.builders import GROUP, a_node, a_scenario, a_simulation, an_app, an_object, run

UUID = "0cc5f3a1-77aa-4d0e-9b21-3f6e5c7d8a90"
GKE = "https://www.googleapis.com/compute/v1/projects/p/zones/{}/instanceGroups/{}-grp"


def node_with(labels=None, annotations=None, name="n0", **node):
    made = a_node(name, labels=labels, **node)
    del made["metadata"]["labels"][GROUP]
    made["metadata"]["annotations"] = annotations or {}
    return made


def status(*groups):
    entries = [{"name": name, "health": {"minSize": low, "maxSize": high}} for name, low, high in groups]
    return an_object(
        "ConfigMap", "cluster-autoscaler-status", "kube-system", data={"status": yaml.dump({"nodeGroups": entries})}
    )


def bounds(*objects):
    return {name: (group.min, group.max) for name, group in a_simulation(list(objects)).fleet.groups().items()}


PLATFORMS = {
    "EKS": a_node("n0", group="web"),
    "eksctl": node_with({"alpha.eksctl.io/nodegroup-name": "web"}),
    "GKE": node_with({"cloud.google.com/gke-nodepool": "web"}),
    "AKS": node_with({"kubernetes.azure.com/agentpool": "web"}),
    "Karpenter": node_with({"karpenter.sh/nodepool": "web"}),
    "kOps": node_with({"kops.k8s.io/instancegroup": "web"}),
    "Cluster API": node_with(
        annotations={"cluster.x-k8s.io/owner-kind": "MachineSet", "cluster.x-k8s.io/owner-name": "web-7xk2p"}
    ),
    "OpenShift": node_with(annotations={"machine.openshift.io/machine": "openshift-machine-api/web-7xk2p"}),
}


@pytest.mark.parametrize("node", PLATFORMS.values(), ids=list(PLATFORMS))
def test_groups_are_recognised(node):
    assert bounds(node) == {"web": (0, 1000)}


def test_unlabelled_nodes_are_grouped_by_type_size_and_lasting_taints():
    def tainted(name, key):
        return node_with(name=name, taints=[{"key": key, "effect": "NoSchedule"}])

    nodes = [
        node_with(),
        tainted("cordoned", "node.kubernetes.io/unschedulable"),
        tainted("db", "db"),
        node_with(name="big", cpu=8),
        node_with({INSTANCE_TYPE: "m5.xlarge"}, name="typed"),
    ]

    sizes = {name: group.size for name, group in a_simulation(nodes).fleet.groups().items()}

    assert sizes == {"4cpu-64gi": 2, "4cpu-64gi+db": 1, "8cpu-64gi": 1, "m5.xlarge-4cpu-64gi": 1}


def test_a_selector_makes_a_group():
    nodes = [a_node("n0", labels={"team": "x"}), a_node("n1")]

    scenario = parse_scenario(a_scenario(nodeGroups=[{"name": "x", "selector": "team=x"}]))

    sim = open_simulation(snapshot_of(nodes), scenario.spec)

    assert {node.name: sim.fleet.group_of(node) for node in sim.cluster.nodes} == {"n0": "x", "n1": "general"}


OLD_STATUS = """NodeGroups:
  Name:        web
  Health:      Healthy (ready=1 unready=0 cloudProviderTarget=1 (minSize=1, maxSize=5))
"""
SIZES = {
    f"cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size": size for end, size in (("min", "1"), ("max", "5"))
}
BOUNDS = {
    "EKS": (status((f"eks-web-{UUID}", 1, 5)), {"web": (1, 5)}),
    "a longer name is another group": (
        status((f"eks-web-large-{UUID}", 0, 5)),
        {"web": (1, 1), "web-large": (0, 5)},
    ),
    "eksctl": (status(("eksctl-prod-nodegroup-web-NodeGroup-1A2B3C", 1, 5)), {"web": (1, 5)}),
    "GKE adds up its zones": (
        status(*((GKE.format(z, f"gke-prod-web-{z * 8}"), 1, 5) for z in "ab")),
        {"web": (2, 10)},
    ),
    "AKS": (status(("aks-web-12345678-vmss", 1, 5)), {"web": (1, 5)}),
    "kOps": (status(("web.prod.example.com", 1, 5)), {"web": (1, 5)}),
    "before 1.30": (an_object("ConfigMap", "cluster-autoscaler-status", data={"status": OLD_STATUS}), {"web": (1, 5)}),
    "unreadable": (an_object("ConfigMap", "cluster-autoscaler-status", data={"status": "{"}), {"web": (0, 1000)}),
    "Cluster API": (an_object("MachineDeployment", "web", annotations=SIZES), {"web": (1, 5)}),
}


@pytest.mark.parametrize(("source", "expected"), BOUNDS.values(), ids=list(BOUNDS))
def test_bounds_come_from_the_snapshot(source, expected):
    assert bounds(a_node("n0", group="web"), source) == expected


@pytest.mark.parametrize("source", ["Cluster API", "before 1.30"])
def test_bounds_follow_their_source_into_a_fork_and_back(source):
    sim, written = a_simulation([a_node("n0", group="web")]), BOUNDS[source][0]
    before = sim.fleet.group("web").max

    with sim.cluster.fork():
        sim.cluster.put(from_document(written))
        assert sim.fleet.group("web").max == 5

    assert sim.fleet.group("web").max == before == 1000


def test_a_new_node_is_a_cleaned_copy():
    taints = [{"key": key, "effect": "NoSchedule"} for key in ("db", "node.kubernetes.io/disk-pressure")]
    sim = a_simulation([a_node("n0", labels={"team": "x"}, taints=taints, unschedulable=True)])

    template = sim.fleet.template("general", "a")
    (node, _), (second, _) = template.new_node(sim.cluster), template.new_node(sim.cluster)

    assert node.labels == {HOSTNAME: "general-new-001", ZONE: "a", GROUP: "general", "team": "x"}
    assert ([taint.key for taint in node.spec.taints], node.spec.unschedulable) == (["db"], False)
    assert (node.allocatable, template.like, second.name) == (
        sim.cluster.nodes["n0"].allocatable,
        "n0",
        "general-new-002",
    )


def test_another_zone_changes_every_zone_label():
    def zoned(zone, group):
        return a_node(
            zone,
            zone=zone,
            group=group,
            labels={"topology.gke.io/zone": zone, "topology.k8s.aws/zone-id": f"id-{zone}"},
        )

    labels = a_simulation([zoned("a", "general"), zoned("b", "other")]).fleet.template("general", "b").node().labels

    assert [labels[key] for key in (ZONE, "topology.gke.io/zone", "topology.k8s.aws/zone-id", GROUP)] == [
        "b",
        "b",
        "id-b",
        "general",
    ]


def test_another_type_has_its_own_size_architecture_and_price():
    member = a_node("n0", labels={INSTANCE_TYPE: "m5.xlarge", ARCH: "amd64"})
    step = {"addNodes": {"instanceType": "m7g.2xlarge", "labels": {"new": "yes"}}}
    web = an_app("web", 7.9, [None], nodeSelector={ARCH: "arm64", GROUP: "general", "new": "yes"})

    result = run([member, *web], step, nodeGroups=[{"name": "general", "pricePerHour": 1}])

    assert (result.summary.pending, result.summary.cost_after) == (0, 1.3264)
    assert any("m7g.2xlarge are estimates" in each for each in result.assumptions)


def test_added_nodes_even_out_the_zones_and_run_their_daemons():
    objects = [
        a_node("n0"),
        a_node("n1"),
        a_node("n2", zone="b"),
        *an_app("agent", 0.1, ["n0", "n1", "n2"], "DaemonSet"),
    ]

    result = run(objects, {"addNodes": {"count": 3}})

    assert [each["zone"] for each in result.steps[0].data["added"]] == ["b", "a", "b"]
    assert (result.summary.nodes_added, result.scale_up, len(result.placements[0].nodes)) == (3, {}, 3)


MISTAKES = {
    "min above max": (
        [{"name": "general", "min": 5, "max": 2}],
        {},
        "spec.nodeGroups[0].min: group 'general': min 5 is above max 2",
    ),
    "min above the default max": ([{"name": "general", "min": 5000}], {}, "min 5000 is above its max of 1000"),
    "unknown type": (
        [{"name": "x", "instanceType": "m6i.xlarg"}],
        {},
        "instanceType: group 'x': unknown instance type 'm6i.xlarg'. Did you mean 'm6i.xlarge'",
    ),
    "unknown group": ([{"name": "genral", "max": 2}], {}, "Did you mean 'general'"),
    "twice": ([{"name": "general"}] * 2, {}, "nodeGroups[1].name: group 'general': is listed twice"),
    "template without a size": ([{"name": "x", "template": {"kind": "Node"}}], {}, "template.status.allocatable"),
    "negative price": ([{"name": "general", "pricePerHour": -1}], {}, "nodeGroups[0].pricePerHour"),
    "which group": ([{"name": "x", "instanceType": "m6i.large"}], {}, "addNodes.group: is missing. Groups: general, x"),
    "unknown zone": ([], {"zone": "z"}, "addNodes.zone: no living node or group is in zone 'z'"),
    "unknown type to add": ([], {"instanceType": "nope"}, "addNodes.instanceType: unknown instance type 'nope'"),
}


@pytest.mark.parametrize(("groups", "step", "message"), MISTAKES.values(), ids=list(MISTAKES))
def test_mistakes_are_named(groups, step, message):
    with pytest.raises(InputError) as raised:
        run([a_node("n0")], {"addNodes": step}, nodeGroups=groups)

    assert message in str(raised.value)


def test_the_scenario_wins_over_the_clusters_settings():
    own = parse_scenario(a_scenario(nodeGroups=[{"name": "web", "max": 2}], prices={"discountPercent": 10}))
    kept = [{"name": "web", "min": 3, "max": 9, "pricePerHour": 1}, {"name": "gone", "max": 4}]
    prices = {"csv": "name,price\na,1\n", "discountPercent": 50}

    merged = with_cluster_settings(own, {"nodeGroups": kept, "prices": prices})

    assert merged.spec.node_groups == (GroupSpec("web", 2, 2, 1), GroupSpec("gone", max=4, optional=True))
    assert (merged.spec.prices.csv, merged.spec.prices.discount_percent) == ("name,price\na,1\n", 10)
    assert parse_scenario(scenario_document(merged)) == merged


EXPLICIT = {
    "discountPercent": (0, 40),
    "csv": ("", "name,price\na,1\n"),
    "spot": (False, True),
    "zones": ([], ["a"]),
    "labels": ({}, {"team": "x"}),
    "taints": ([], [{"key": "db", "effect": "NoSchedule"}]),
    "selector": ("", "team=x"),
    "instanceType": ("", "m6i.large"),
    "min": (0, 2),
}


@pytest.mark.parametrize("field", EXPLICIT)
def test_a_scenarios_empty_value_wins_over_the_clusters_even_after_it_was_stored(field):
    def settings(value):
        if field in ("discountPercent", "csv"):
            return {"prices": {field: value}}
        return {"nodeGroups": [{"name": "web", field: value}]}

    own, kept = map(settings, EXPLICIT[field])
    stored = scenario_document(parse_scenario(a_scenario(**own)))

    merged = with_cluster_settings(parse_scenario(stored), kept)

    assert own.items() <= scenario_document(merged)["spec"].items()


@pytest.mark.parametrize(("discount", "cost"), [(0, 0.192), (25, 0.144)])
def test_a_result_states_the_discount_used(discount, cost):
    result = run([a_node("n0", labels={INSTANCE_TYPE: "m6i.xlarge"})], prices={"discountPercent": discount})

    assert result.summary.cost_before == cost
    assert f"The discount on on-demand list prices is {discount}%." in result.assumptions


def test_every_group_of_the_demo_has_bounds_and_a_price():
    sim = a_simulation(demo_documents())

    assert {each.bounds_from for each in sim.fleet.groups().values()} == {"autoscaler status"}
    assert all(each.min <= each.size <= each.max for each in sim.fleet.groups().values())
    assert {sim.fleet.quote(node).source for node in sim.cluster.nodes} == {"built-in table"}


@pytest.mark.parametrize(("patched", "added"), [(["n0"], 1), (["n0", "n1"], 0)])
def test_a_new_node_has_a_patched_taint_only_if_its_whole_group_does(patched, added):
    objects = [a_node("n0"), a_node("n1"), *an_app("web", 4, ["n0", "n1"])]
    taint = {"patchNodes": {"nodes": patched, "taints": ["broken:NoExecute"]}}

    assert run(objects, taint, {"scaleUp": {}}).summary.nodes_added == added


def test_a_group_that_was_emptied_keeps_the_daemons_known_only_by_their_pods():
    agent = an_app("agent", 1, ["n0"], "DaemonSet")[-1]
    objects = [a_node("n0"), a_node("other", 0, group="other"), agent, *an_app("web", 1, ["n0"] * 3 + [None])]

    assert run(objects, {"removeNodes": {"nodes": ["n0"]}}, {"scaleUp": {}}).scale_up == {"general": 2}
