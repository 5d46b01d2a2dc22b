import base64
import re

import pytest

from simulator.analysis.capacity.answer import capacity_in
from simulator.errors import InputError, RunError
from simulator.ingest import clean_manifests
from simulator.scheduler.framework.config import parse_config
from simulator.scheduler.framework.scheduler import Scheduler
from tests.builders import a_container, a_node, a_pod, a_simulation, a_workload, an_app, apply, fit_of, run

NODES = [a_node("bad9"), a_node("n1"), a_node("n2")]
both_forms = pytest.mark.parametrize("by_name", [True, False], ids=["names", "whole nodes"])


@both_forms
def test_it_filters_and_scores(extender, by_name):
    answer = fit_of(NODES, a_pod(), extender.config(nodeCacheCapable=by_name))

    assert answer.node == "n2"
    assert answer.nodes["bad9"].reasons == ["the node is bad"]
    assert answer.nodes["n2"].scores[f"extender {extender.url}"] == 2 * 5 * 10


@both_forms
def test_it_chooses_where_to_preempt(extender, by_name):
    full = [a_node("n1"), a_node("n2"), a_pod("a", 4, on="n1"), a_pod("b", 4, on="n2", priority=5)]
    config = extender.config(nodeCacheCapable=by_name)

    result = run([*full, a_pod("urgent", priority=9)], schedulerConfig=config)

    assert [(each.pod, each.cause) for each in result.evictions] == [("default/b", "preemption")]
    assert "bind" not in dict(extender.calls)


def test_whole_nodes_are_scored_after_one_has_been_removed(extender):
    nodes = [a_node("n0"), *NODES[1:]]
    steps = apply(a_pod("first")), {"removeNodes": {"nodes": ["n0"]}}, apply(a_pod("second"))

    result = run(nodes, *steps, schedulerConfig=extender.config(nodeCacheCapable=False))

    assert [each.nodes for each in result.placements] == [{"n2": 1}, {"n2": 1}]


def test_it_may_accept_no_preemption(extender):
    extender.instead["preempt"] = lambda http: http.answer({"NodeNameToMetaVictims": {}})

    result = run([a_node("n1"), a_pod("a", 4, on="n1"), a_pod("b", priority=9)], schedulerConfig=extender.config())

    assert (result.summary.evicted, result.summary.pending) == (0, 1)


def test_it_counts_in_capacity_and_evictions(extender):
    room = capacity_in(a_simulation(NODES, extender.config()), clean_manifests([a_pod()]))
    drain = run(
        [*NODES[:2], *an_app("web", 1, ["n1"])], {"drain": {"nodes": ["n1"]}}, schedulerConfig=extender.config()
    )

    assert room.workloads[0].nodes == {"n1": 4, "n2": 4}
    assert "1 the node is bad" in drain.pending[0].message


def test_it_counts_in_scale_up(extender):
    nodes = [a_node("bad-a", 4, group="bad"), a_node("big-a", 8, group="big"), a_pod("filler", 8, on="big-a")]

    result = run(nodes, apply(a_workload("web", 4, 2)), {"scaleUp": {}}, schedulerConfig=extender.config())

    assert (result.scale_up, result.summary.pending) == ({"big": 1}, 0)


@pytest.mark.parametrize(("ignored", "node"), [(True, "n2"), (False, None)])
def test_managed_resources(extender, ignored, node):
    config = extender.config(managedResources=[{"name": "acme.io/slice", "ignoredByScheduler": ignored}])
    slices = {"acme.io/slice": "1"}
    wanting = a_pod(containers=[a_container() | {"resources": {"requests": slices, "limits": slices}}])

    assert (fit_of(NODES, a_pod(), config).node, extender.calls) == ("bad9", [])
    assert fit_of(NODES, wanting, config).node == node


def dripping(http):
    http.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
    while not http.server.closing.wait(0.02):
        http.wfile.write(b" ")


def answering(body, status=200, **headers):
    return lambda http: http.answer(body, status, **headers)


FAULTS = {
    "silent": ("filter", lambda http: http.server.closing.wait(), "did not answer filter within 0.2 s"),
    "dripping": ("filter", dripping, "did not answer filter within 0.2 s"),
    "hangs up": ("filter", lambda http: http.connection.shutdown(2), "could not be reached for filter"),
    "HTTP error": ("filter", answering(b"out of order", 500), "HTTP 500: out of order"),
    "redirect": ("filter", answering(b"", 307, Location="/small/prioritize"), "redirects are not followed"),
    "HTML": ("filter", answering(b"<html>"), "something other than JSON: <html>"),
    "other JSON": ("filter", answering({"status": "ok"}), "none of the expected fields: status"),
    "wrong type": ("filter", answering({"Nodes": 7}), "JSON of the wrong form"),
    "a list": ("filter", answering([1]), "JSON of the wrong form"),
    "its own error": ("filter", answering({"Error": "no licence"}), "with an error: no licence"),
    "unknown node": ("filter", answering({"Nodes": {"items": [{"metadata": {"name": "x"}}]}}), "'x', which it was not"),
    "too long": ("filter", answering(b" " * 70_000), "more than 65,536 bytes"),
    "scores as text": ("prioritize", answering([{"Host": "n1", "Score": "9"}]), "JSON of the wrong form"),
    "huge score": ("prioritize", answering([{"Host": "n1", "Score": 2**62}]), "with a score of"),
}


@pytest.mark.parametrize(("verb", "behaviour", "cause"), FAULTS.values(), ids=list(FAULTS))
def test_a_fault_ends_the_run_unless_it_is_ignorable(extender, monkeypatch, verb, behaviour, cause):
    monkeypatch.setenv("WHATIF_MAX_REPLY_BYTES", "64Ki")
    extender.instead[verb] = behaviour
    timeout = "200ms" if "within" in cause else "1m"

    with pytest.raises(RunError, match=f"^extender {extender.url} .*{re.escape(cause)}"):
        run([*NODES, a_pod()], schedulerConfig=extender.config(httpTimeout=timeout))
    assert extender.calls[-1][0] == verb
    result = run([*NODES, a_pod()], schedulerConfig=extender.config(httpTimeout=timeout, ignorable=True))

    assert result.summary.placed == 1
    assert any(extender.url in gap.what and "skipped" in gap.what and cause in gap.what for gap in result.not_modelled)


def test_one_that_is_down_is_named(extender):
    extender.close()

    with pytest.raises(RunError, match=f"{extender.url} could not be reached for filter: .*refused"):
        fit_of(NODES, a_pod(), extender.config())


def test_a_skipped_extender_shows_in_capacity(extender):
    extender.close()

    result = capacity_in(a_simulation(NODES, extender.config(ignorable=True)), clean_manifests([a_pod()]))

    assert result.workloads[0].replicas == 12
    assert any("was skipped" in gap.what for gap in result.not_modelled)


def test_an_extender_that_was_skipped_in_any_variant_shows_in_the_sweep(extender):
    extender.instead["filter"] = lambda http: extender.instead.clear() or http.answer(b"once", 500)
    spec = {"sweep": {"each": "node"}, "schedulerConfig": extender.config(ignorable=True)}

    result = run([*NODES, *an_app("web", 1, ["n1"])], {"drain": {}}, **spec)

    assert any("HTTP 500: once" in gap.what for gap in result.not_modelled)


def test_a_victim_that_is_not_there_is_nonsense(extender):
    extender.instead["preempt"] = answering({"NodeNameToMetaVictims": {"n1": {"Pods": [{"UID": "ghost"}]}}})

    with pytest.raises(RunError, match="'ghost', which is not on n1"):
        run([a_node("n1"), a_pod("a", 4, on="n1"), a_pod("b", priority=9)], schedulerConfig=extender.config())


def test_a_connection_that_it_closed_is_opened_again(extender):
    def answer_and_close(http):
        http.answer({"NodeNames": ["n1"]})
        http.close_connection = True

    extender.instead["filter"] = answer_and_close

    result = run(NODES, apply(a_workload("web", 1, 3)), schedulerConfig=extender.config(nodeCacheCapable=True))

    assert result.placements[0].nodes == {"n1": 3}


def test_tls(tls_extender, certificate):
    client = {"certFile": str(certificate.cert), "keyData": base64.b64encode(certificate.key.read_bytes()).decode()}
    trusting = client | {"caFile": str(certificate.cert)}

    for fields in (
        {"tlsConfig": trusting | {"serverName": "extender.test"}},
        {"tlsConfig": client, "enableHTTPS": True},
    ):
        assert fit_of(NODES, a_pod(), tls_extender.config(**fields)).node == "n2"
    for tls in (client, trusting | {"serverName": "other.test"}, {"insecure": True}):
        with pytest.raises(RunError, match="could not be reached"):
            fit_of(NODES, a_pod(), tls_extender.config(tlsConfig=tls))


MISTAKES = {
    "urlPrefix": ["file:///small", "127.0.0.1:1", "http://user@127.0.0.1", "http://127.0.0.1:x", "http://127.0.0.1/?a"],
    "filterVerb": ["../other", "a/../b", "filter?x", "%2e%2e/x", "bind"],
    "httpTimeout": ["5", "soon", "-1s", 30],
    "weight": [0, -1],
}


@pytest.mark.parametrize(("field", "value"), [(field, each) for field, values in MISTAKES.items() for each in values])
def test_a_mistake_names_its_field(field, value):
    written = {"urlPrefix": "http://127.0.0.1:1", "prioritizeVerb": "prioritize", "weight": 1, field: value}

    with pytest.raises(InputError) as raised:
        Scheduler(parse_config({"extenders": [written]}))

    assert raised.value.field == f"extenders[0].{field}"
