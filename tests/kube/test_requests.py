import json

import pytest

from simulator.kube.decode import decode_pod
from simulator.kube.shape import ShapeTable
from tests.ingest.builders import a_container, a_pod


def decoded(pod, shapes=None):
    return decode_pod(json.dumps(pod).encode(), shapes or ShapeTable())


def sidecar(cpu):
    return a_container(cpu, restartPolicy="Always")


CORES = {
    "containers add up": ({"containers": [a_container(1), a_container(2)]}, 3),
    "the largest init container": ({"initContainers": [a_container(3), a_container(2)]}, 3),
    "a small init container": ({"initContainers": [a_container("500m")]}, 1),
    "sidecars stay": ({"initContainers": [sidecar(2)]}, 3),
    "init after a sidecar": ({"initContainers": [sidecar(1), a_container(4)]}, 5),
    "init before a sidecar": ({"initContainers": [a_container(4), sidecar(1)]}, 4),
    "overhead": ({"overhead": {"cpu": 2}, "initContainers": [a_container(3)]}, 5),
    "pod level replaces containers": ({"resources": {"requests": {"cpu": 6}}, "overhead": {"cpu": 1}}, 7),
}


@pytest.mark.parametrize(("spec", "cores"), CORES.values(), ids=list(CORES))
def test_requests_of_a_one_core_pod_with(spec, cores):
    assert decoded(a_pod(cpu=1, **spec)).requests == {"cpu": cores * 1000}


INFEASIBLE = [{"type": "PodResizePending", "reason": "Infeasible"}]


@pytest.mark.parametrize(("running", "conditions", "held"), [(3, [], 3000), (1, [], 2000), (1, INFEASIBLE, 1000)])
def test_a_pod_resized_to_two_cores_holds(running, conditions, held):
    statuses = [{"name": "main", "resources": {"requests": {"cpu": running}}}]

    shape = decoded(a_pod(cpu=2, status={"containerStatuses": statuses, "conditions": conditions})).shape

    assert (shape.requests, shape.held) == ({"cpu": 2000}, {"cpu": held})


@pytest.mark.parametrize(("requests", "scored"), [({}, (100, 200 * 2**20)), ({"cpu": 0, "memory": 5}, (0, 5))])
def test_scoring_assumes_only_requests_that_are_left_out(requests, scored):
    assert decoded(a_pod(containers=[{"resources": {"requests": requests}}])).shape.held_non_zero == scored


BOTH = {"cpu": 1, "memory": "1Gi"}


@pytest.mark.parametrize(
    ("resources", "qos"),
    [({}, "BestEffort"), ({"requests": BOTH}, "Burstable"), ({"requests": BOTH, "limits": BOTH}, "Guaranteed")],
)
def test_quality_of_service(resources, qos):
    assert decoded(a_pod(containers=[{"resources": resources}])).shape.qos_class == qos


def test_replicas_share_a_shape_despite_their_nodes_and_token_volumes():
    shapes = ShapeTable()
    first, second, larger = (
        decoded(a_pod(name, node=name, cpu=cpu, volumes=[{"name": f"token-{name}", "projected": {}}]), shapes)
        for name, cpu in (("a", "1"), ("b", "1000m"), ("c", "2"))
    )

    assert first.shape is second.shape is not larger.shape
