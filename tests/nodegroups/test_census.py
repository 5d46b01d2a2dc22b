import random

import pytest

from simulator.kube.decode import from_document
from simulator.nodegroups.census import Census
from tests.builders import TAINT, a_node, a_simulation


def any_node(rng):
    labels = {"eks.amazonaws.com/nodegroup": rng.choice(["web", "batch"])}
    return a_node(
        f"n{rng.randrange(8)}", rng.choice([4, 8]), rng.choice("ab"), labels=labels, taints=[TAINT] * rng.randrange(2)
    )


def change_some_nodes(rng, cluster):
    for _ in range(12):
        node = from_document(any_node(rng))
        if node.name in cluster.nodes and rng.random() < 0.5:
            cluster.delete(node)
        else:
            cluster.put(node)


@pytest.mark.parametrize("seed", range(10))
def test_the_census_follows_changes_and_reverts(seed):
    rng = random.Random(seed)
    sim = a_simulation([a_node(f"n{n}", labels={"eks.amazonaws.com/nodegroup": "web"}) for n in range(4)])
    census = sim.fleet.census

    change_some_nodes(rng, sim.cluster)
    with sim.cluster.fork():
        change_some_nodes(rng, sim.cluster)
        assert census.groups == Census(sim.cluster, sim.fleet.group_of).groups

    assert census.groups == Census(sim.cluster, sim.fleet.group_of).groups
    sizes = {name: group.size for name, group in sim.fleet.groups().items()}
    members = {name: [node for node in sim.cluster.nodes if sim.fleet.group_of(node) == name] for name in sizes}
    assert sizes == {name: len(nodes) for name, nodes in members.items()}
    assert members == {name: sim.fleet.members(name) for name in sizes}
