from dataclasses import dataclass

import pytest

from simulator.analysis.history import History
from simulator.controllers.provisioning.scale_up import autoscaling
from simulator.engine.loop import Controller, Loop, Next
from simulator.engine.roster import ControllerOf
from simulator.kube.decode import from_document
from simulator.kube.node import Node
from simulator.kube.workloads import WorkloadId
from simulator.operations.drain import DrainOptions, drain
from simulator.operations.upgrade import Upgrade, UpgradeOptions
from tests.builders import a_budget, a_node, a_pod, a_simulation, a_timed_simulation, an_app

NODES = [a_node("n0", 8), a_node("n1", 8)]


@dataclass(frozen=True)
class Ticks(Controller):
    """Acts once at each of these times."""

    times: tuple
    seen: list

    def reconcile(self, sim):
        if not self.times:
            return None
        if sim.cluster.elapsed < self.times[0]:
            return Next(self, self.times[0])
        self.seen.append(sim.cluster.elapsed)
        return Next(Ticks(self.times[1:], self.seen))


def test_the_clock_goes_from_one_wake_up_to_the_next():
    sim, seen = a_simulation(NODES), []
    sim.loop.start("slow", Ticks((5, 30), seen))
    sim.loop.start("quick", Ticks((1, 7), seen))

    sim.settle()

    assert (seen, sim.loop.running) == ([1, 5, 7, 30], {})


def test_a_fork_takes_the_clock_and_the_controllers_back():
    sim = a_simulation(NODES)
    sim.loop.start("ticks", ticks := Ticks((5,), []))

    with sim.cluster.fork():
        sim.settle()
        assert (sim.cluster.elapsed, sim.loop.running) == (5, {})

    assert (sim.cluster.elapsed, sim.loop.running) == (0, {"ticks": ticks})


def test_a_pod_is_ready_only_once_its_kubelet_has_started_it():
    sim = a_timed_simulation([*NODES, *an_app("web", 1, [None])], pod_start=20)

    sim.queue.run()
    (bound,) = sim.cluster.pods.values()
    sim.settle()

    assert (bound.node, bound.ready) == ("n0", False)
    assert (sim.cluster.current(bound).ready, sim.cluster.elapsed) == (True, 20)


DRAINS = {
    "no delays": ({}, 1, 0),
    "one pod at a time": ({"pod_start": 20}, 1, 80),
    "two at a time": ({"pod_start": 20}, 2, 40),
    "a shutdown that outlasts the start": ({"pod_start": 20, "pod_shutdown": 30}, 2, 50),
}


@pytest.mark.parametrize(("delays", "unavailable", "seconds"), DRAINS.values(), ids=list(DRAINS))
def test_a_drain_takes_as_long_as_its_budget_needs_to_recover(delays, unavailable, seconds):
    objects = [*NODES, *an_app("web", 1, ["n0"] * 4), a_budget("web", maxUnavailable=unavailable)]
    sim = a_timed_simulation(objects, **delays)

    (node,) = drain(sim, ["n0"], DrainOptions())
    sim.settle()

    assert (node.evicted, node.blocked, sim.cluster.elapsed) == (4, [], seconds)
    assert [each.lowest for each in History(sim).readiness.values()] == [-unavailable]


def test_the_autoscaler_and_a_drain_take_turns_on_the_loop():
    objects = [a_node("n0"), *an_app("web", 2, ["n0"] * 2), a_budget("web", maxUnavailable=1)]
    sim = a_timed_simulation(objects, pod_start=20, node_boot=100)

    with autoscaling(sim, True):
        (node,) = drain(sim, ["n0"], DrainOptions())
        sim.settle()

    assert (node.evicted, len(sim.cluster.nodes), sim.cluster.elapsed) == (2, 2, 140)


def test_each_wave_of_an_upgrade_waits_for_its_new_node():
    sim = a_timed_simulation(NODES, node_boot=100)

    waves = Upgrade(sim, ["n0", "n1"], UpgradeOptions(surge=1, unavailable=0)).run()

    assert (len(waves), sim.cluster.elapsed) == (2, 200)


def test_a_standing_controller_keeps_its_progress():
    sim, seen = a_simulation(NODES), []

    Loop(sim, sim.cluster, sim.workloads, [Ticks((0, 5), seen)]).settle()

    assert seen == [0, 5]


def test_a_controller_that_is_run_comes_back_as_it_was_when_it_ended():
    sim, seen = a_simulation(NODES), []

    assert sim.loop.run(Ticks((3, 4), seen)) == Ticks((), [3, 4])


def test_a_drain_that_needs_no_new_node_takes_no_longer_with_autoscaling():
    def seconds(switched_on):
        sim = a_timed_simulation([*NODES, *an_app("web", 1, ["n0", "n0"])], pod_start=100, pod_shutdown=5, node_boot=60)
        with autoscaling(sim, switched_on):
            drain(sim, ["n0"], DrainOptions())
        return sim.cluster.elapsed

    assert seconds(True) == seconds(False)


@dataclass(frozen=True)
class Watcher(Controller):
    subject: object
    turns: list

    def reconcile(self, sim):
        self.turns.append(sim.cluster.elapsed)
        return Next(self)

    def watches(self, sim):
        return (self.subject,)


WEB = WorkloadId("default", "web", "Deployment")
CHANGES = {
    "a workload's pod": (WEB, lambda sim: sim.pods.delete(sim.workloads.pods(WEB)[0])),
    "one pod": ("default/solo", lambda sim: sim.pods.delete(sim.cluster.pods["default/solo"])),
    "a node": (Node, lambda sim: sim.cluster.put(from_document(a_node("n2")))),
    "a controller": (ControllerOf("other"), lambda sim: sim.loop.start("other", Ticks((), []))),
}


@pytest.mark.parametrize("changed", CHANGES)
@pytest.mark.parametrize("watched", CHANGES)
def test_an_idle_controller_gets_a_turn_only_for_what_it_watches(watched, changed):
    sim, turns = a_simulation([*NODES, *an_app("web", 1, ["n0"]), a_pod("solo", on="n0")]), []
    sim.loop.start("watcher", Watcher(CHANGES[watched][0], turns))
    sim.settle()
    assert len(turns) == 1

    with sim.cluster.fork():
        CHANGES[changed][1](sim)
        sim.settle()
        in_the_fork = len(turns)
    sim.settle()

    assert (in_the_fork > 1, len(turns) > in_the_fork) == (watched == changed,) * 2


def test_a_controller_that_a_fork_brings_back_has_its_old_place():
    sim = a_simulation(NODES)
    first, second = Ticks((1,), []), Ticks((2,), [])
    sim.loop.start("first", first)
    sim.loop.start("second", second)

    with sim.cluster.fork():
        sim.loop.stop("first")

    assert sim.loop.all(Ticks) == [first, second]
