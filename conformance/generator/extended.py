"""The extended generator: the basic one plus nominations, resizes, more storage, profiles and rarer shapes."""

from __future__ import annotations

from conformance.generator import profiles
from conformance.generator.basic import PRIORITIES
from conformance.generator.pods import APPS, NAMESPACES
from conformance.generator.volumes import VolumeGenerator
from conformance.objects import make, owned_by
from simulator.kube.meta import Document

_ODDS_ON_RUNNING_PODS = {"inline_disks": 0.12, "in_tree_claims": 0.05, "ephemeral_volumes": 0.04}


class ExtendedGenerator(VolumeGenerator):
    name = "extended"
    probes, preemptors = 70, 20

    def __init__(self, seed: int | str) -> None:
        self.extras = self._methods("adds_")
        super().__init__(f"extended-{seed}")

    def scheduler_config(self) -> Document:
        config = super().scheduler_config()
        config["profiles"] += [profiles.random_profile(self, name) for name in profiles.NAMES]
        return config

    def probe(self, name: str, preemptor: bool = False) -> tuple[Document, list[str]]:
        pod, features = super().probe(name, preemptor)
        for extra in sorted(self.some(sorted(self.extras), 1 if preemptor else 2)):
            # A troubled claim mostly ends the cycle before any other feature matters.
            if self.chance(0.3 if extra == "troubled_claim" else 0.5 if preemptor else 0.85):
                self.extras[extra](pod)
                features.append(extra)
        if preemptor and self.chance(0.15):
            pod["spec"]["priorityClassName"] = "patient"
            features.append("never_preempts")
        if self.chance(0.55):
            pod["spec"]["schedulerName"] = self.r.choice(profiles.NAMES)
            features.append("profile")
        return pod, features

    def _settings(self) -> list[Document]:
        return [*super()._settings(), make("PriorityClass", "patient", value=50000, preemptionPolicy="Never")]

    def _workloads(self) -> list[Document]:
        objects = super()._workloads()
        running = [obj for obj in objects if obj["kind"] == "Pod" and obj["status"]["phase"] == "Running"]
        for namespace in NAMESPACES:
            objects += [owner for app in APPS for owner in self._other_owners(namespace, app)]
            if self.chance(0.3):  # {} selects every pod in the namespace, and no selector selects none
                spec = {"minAvailable": self.r.choice([1, 1000]), "selector": self.one([{}, None])}
                objects.append(make("PodDisruptionBudget", "everything", namespace, spec=spec))
        return objects + [self._nominee(f"nominee-{i}", running) for i in range(self.r.randint(4, 7))]

    def _other_owners(self, namespace: str, app: str) -> list[Document]:
        labels = {"app": app, "version": self.r.choice(["v1", "v2"])}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": app}]}}
        return [
            make("StatefulSet", app, namespace, spec={"selector": {"matchLabels": labels}, "template": template}),
            make("ReplicationController", app, namespace, spec={"selector": labels, "template": template}),
        ]

    def _running_pod(self, index: int, node: str, cpu: int) -> Document:
        pod = super()._running_pod(index, node, cpu)
        for extra, odds in _ODDS_ON_RUNNING_PODS.items():
            if self.chance(odds):
                self.extras[extra](pod)
        if pod["status"]["phase"] == "Running" and self.chance(0.15):
            self._resize(pod, cpu)
        elif pod["metadata"]["namespace"] != "capped" and "initContainers" not in pod["spec"] and self.chance(0.06):
            pod["spec"]["resources"] = self.one(
                [{"limits": {"cpu": "2"}}, {"requests": {"cpu": "1600m"}}, {"limits": {"memory": "5Gi"}}]
            )
        return pod

    def _resize(self, pod: Document, cpu: int) -> None:
        """Leave the pod part way through a resize: the spec, the allocation and what runs may all differ."""

        def amounts() -> Document:
            return {"cpu": f"{round(cpu * self.r.choice([0.5, 1, 2]))}m", "memory": f"{cpu * self.r.randint(1, 4)}Mi"}

        for containers, statuses in (("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")):
            for container in pod["spec"].get(containers, []):
                status = {
                    "name": container["name"],
                    "image": container["image"],
                    "imageID": "",
                    "ready": True,
                    "restartCount": 0,
                }
                status |= {"resources": {"requests": amounts()}} if self.chance(0.85) else {}
                status |= {"allocatedResources": amounts()} if self.chance(0.7) else {}
                pod["status"].setdefault(statuses, []).append(status)
        if reason := self.r.choice(["Infeasible", "Infeasible", "Deferred", ""]):
            pod["status"]["conditions"].append({"type": "PodResizePending", "status": "True", "reason": reason})

    def _nominee(self, name: str, running: list[Document]) -> Document:
        """A pending pod that preempted its way to a node, where a victim may still be shutting down."""
        app, victim = self.r.choice(APPS), self.r.choice(running)
        pod = self._pod(name, self.r.choice(NAMESPACES), app)
        pod["metadata"]["ownerReferences"] = owned_by("ReplicaSet", app)
        pod["spec"]["priorityClassName"] = self.r.choice(sorted(PRIORITIES))
        pod["spec"]["containers"][0]["resources"] = {
            "requests": {"cpu": self.r.choice(["100m", "250m", "250m", "500m", "1", "3", "7"]), "memory": "1Gi"}
        }
        for feature, odds in (
            ("host_port", 0.3),
            ("pod_anti_affinity", 0.35),
            ("hard_spread", 0.15),
            ("tolerations", 0.5),
        ):
            if self.chance(odds):
                self.features[feature](pod)
        pod["status"] = {"nominatedNodeName": victim["spec"]["nodeName"] if self.chance(0.95) else "node-gone"}
        if self.chance(0.5) and "deletionTimestamp" not in victim["metadata"]:
            victim["metadata"]["deletionTimestamp"] = "2026-01-02T00:00:00Z"
            victim["status"]["conditions"].append(
                {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
            )
        return pod

    def _selector(self) -> Document:
        if self.chance(0.8):
            return super()._selector()
        others = {"key": "app", "operator": "NotIn", "values": self.r.sample(APPS, 4)}
        selector: Document = self.one([{}, {"matchExpressions": [others]}])
        return selector

    def _pod_term(self, topologies: list[str]) -> Document:
        term = super()._pod_term(topologies)
        if self.chance(0.25):
            outside = {"key": "team", "operator": "NotIn", "values": [self.r.choice("ab")]}
            term["namespaceSelector"] = {
                "matchExpressions": [self.one([outside, outside, {"key": "team", "operator": "DoesNotExist"}])]
            }
        elif self.chance(0.08):
            term = {"topologyKey": term["topologyKey"]}
        return term

    def adds_other_owner(self, pod: Document) -> None:
        kind = self.r.choice(["StatefulSet", "ReplicationController"])
        pod["metadata"]["ownerReferences"] = owned_by(kind, pod["metadata"]["labels"]["app"])

    def adds_pod_limits(self, pod: Document) -> None:
        if pod["metadata"]["namespace"] == "capped":  # its containers' default limits are higher than any node
            limits = {"cpu": "16", "memory": "64Gi"}
        else:
            limits = self.one([{"cpu": "7"}, {"memory": "12Gi"}, {"cpu": "7500m", "memory": "14Gi"}])
        pod["spec"].setdefault("resources", {})["limits"] = limits
        if self.chance(0.4):
            pod["spec"]["containers"][0]["resources"] = {}
