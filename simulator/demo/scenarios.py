"""Scenarios that each bring one of the demo cluster's problems to light."""

from __future__ import annotations

import json
from dataclasses import replace

from simulator.demo.objects import GROUP, ZONE, ZONES
from simulator.demo.tables import APPS, NODE_CRITICAL, App
from simulator.demo.templates import manifest
from simulator.kube.meta import Document


def example_scenarios() -> list[Document]:
    apps = {app.name: app for app in APPS}
    release = [
        manifest(apps["ingress-nginx"], "1.9.0"),
        manifest(replace(apps["checkout"], memory=1536), "1.9.0"),
    ]
    agent = App("monitoring", "security-agent", 0, 1000, 1536, kind="DaemonSet", priority=NODE_CRITICAL)
    scenarios = [
        _scenario(
            "lose-a-zone",
            f"Zone {ZONES[0]} goes dark and the autoscaler does what it can. What stays down, and why?",
            [{"fail": {"selector": f"{ZONE}={ZONES[0]}"}}, {"scaleUp": {}}],
            maxPending=3,
        ),
        _scenario(
            "black-friday",
            "Every HPA goes to its maximum. Are the pools allowed to grow far enough?",
            [{"scale": {"toHpaMax": True}}, {"scaleUp": {}}],
            maxPending=3,
        ),
        _scenario(
            "retire-nodes",
            f"The general pool's nodes in {ZONES[1]} are due for retirement. Will they drain tonight?",
            [{"drain": {"selector": f"{GROUP}=general,{ZONE}={ZONES[1]}"}}, {"scaleUp": {}}],
        ),
        _scenario(
            "release-check",
            "A release updates the ingress controller and gives checkout more memory. Does it roll out?",
            [{"apply": {"manifests": release}}],
            maxPending=3,
        ),
        _scenario(
            "new-security-agent",
            "A vendor's agent must run on every node, at node-critical priority. What does it push out?",
            [{"apply": {"manifests": [manifest(agent, "4.2.0")]}}, {"scaleUp": {}}],
            maxNodesAdded=10,
        ),
        _scenario(
            "consolidate",
            "Remove the underused nodes. How much does that save, and what holds the rest?",
            [{"scaleDown": {}}],
            maxPending=3,
        ),
    ]
    unshared: list[Document] = json.loads(json.dumps(scenarios))
    return unshared


def _scenario(name: str, description: str, steps: list[Document], **expect: int) -> Document:
    spec = {"steps": steps, **({"expect": expect} if expect else {})}
    return {
        "apiVersion": "whatif/v1",
        "kind": "Scenario",
        "metadata": {"name": name, "description": description},
        "spec": spec,
    }
