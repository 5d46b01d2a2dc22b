"""The basic generator: a cluster, a scheduler configuration and probes, all from one seed."""

from __future__ import annotations

from conformance.generator.pods import APPS, IMAGES, NAMESPACES, POOLS, PodGenerator
from conformance.objects import GPU, HOST, ZONE, ZONES, is_in, make, owned_by
from simulator.kube.meta import Document

PRIORITIES = {"low": -10, "normal": 100, "high": 1000, "urgent": 100000}
CSI = "disk.csi.example"


class Generator(PodGenerator):
    name = "basic"
    probes, preemptors = 50, 10

    def __init__(self, seed: int | str) -> None:
        super().__init__(seed)
        self.nodes = [self._node(f"node-{i:02}") for i in range(self.r.randint(10, 32))]
        self.objects = [*self._settings(), *self.nodes, *self._storage(), *self._workloads()]

    def all_probes(self) -> list[tuple[Document, list[str]]]:
        """Draw these after the scheduler configuration."""
        return [self.probe(f"probe-{i:02}", i >= self.probes) for i in range(self.probes + self.preemptors)]

    def scheduler_config(self) -> Document:
        resources = [{"name": n, "weight": self.r.randint(1, 4)} for n in ("cpu", "memory", GPU)]
        shape = [{"utilization": 0, "score": 1}, {"utilization": 70, "score": 10}, {"utilization": 100, "score": 3}]
        strategy = self.r.choice([None, None, None, "MostAllocated", "LeastAllocated", "RequestedToCapacityRatio"])
        profile: Document = {"schedulerName": "default-scheduler"}
        if strategy:
            scoring: Document = {"type": strategy, "resources": resources}
            if strategy == "RequestedToCapacityRatio":
                scoring["requestedToCapacityRatio"] = {"shape": shape}
            profile["pluginConfig"] = [
                {"name": "NodeResourcesFit", "args": {"scoringStrategy": scoring}},
                {"name": "InterPodAffinity", "args": {"hardPodAffinityWeight": self.r.choice([0, 1, 20])}},
            ]
            profile["plugins"] = {"score": {
                "enabled": [{"name": "NodeResourcesFit", "weight": self.r.randint(1, 5)}],
                "disabled": [{"name": self.r.choice(["ImageLocality", "NodeResourcesBalancedAllocation"])}],
            }}  # fmt: skip
        return {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "profiles": [profile],
        }

    def probe(self, name: str, preemptor: bool = False) -> tuple[Document, list[str]]:
        """A pod as a person would type it, before the API server fills anything in."""
        pod = self._pod(name, self.r.choice(NAMESPACES), self.r.choice(APPS))
        features = sorted(self.some(sorted(self.features), 2 if preemptor else 4))
        for feature in features:
            self.features[feature](pod)
        if preemptor:
            pod["spec"].pop("resources", None)
            pod["spec"]["priorityClassName"] = self.r.choice(["high", "urgent"])
            pod["spec"]["containers"][0]["resources"] = {
                "requests": {"cpu": self.r.choice(["5", "6500m", "7"]), "memory": "6Gi"}
            }
            features.append("preemption")
        return pod, features

    def _node(self, name: str) -> Document:
        r, cores = self.r, self.r.choice([2, 4, 8, 8])
        labels = {HOST: name, "kubernetes.io/os": "linux", "pool": r.choice(POOLS), "generation": str(r.randint(3, 7))}
        labels["kubernetes.io/arch"] = r.choice(["amd64", "amd64", "arm64"])
        labels |= {ZONE: r.choice(ZONES)} if self.chance(0.93) else {}
        labels |= {"rack": f"r{r.randint(1, 5)}"} if self.chance(0.7) else {}
        room = {
            "cpu": f"{cores * 1000 - r.choice([0, 70, 110])}m",
            "memory": f"{cores * r.choice([2, 4, 8]) * 1_000_000 + r.randint(0, 9999)}Ki",
            "pods": str(r.choice([6, 17, 110, 110])),
            "ephemeral-storage": r.choice(["18242267924", "95Gi"]),
        }
        room |= {GPU: str(r.choice([1, 4]))} if self.chance(0.25) else {}
        room |= {"hugepages-2Mi": "512Mi"} if self.chance(0.3) else {}
        spec: Document = {"unschedulable": True} if self.chance(0.07) else {}
        if self.chance(0.3):
            effects = ["NoSchedule", "PreferNoSchedule", "PreferNoSchedule", "NoExecute"]
            spec["taints"] = [
                {"key": k, "value": r.choice(POOLS), "effect": r.choice(effects)}
                for k in self.some(["dedicated", "spot"])
            ]
        images = [{"names": [image], "sizeBytes": IMAGES[image]} for image in self.some(sorted(IMAGES), 5)]
        status = {
            "capacity": room,
            "allocatable": room,
            "images": images,
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        return make("Node", name, labels=labels, spec=spec, status=status)

    def _settings(self) -> list[Document]:
        limits: list[Document] = [
            {"type": "Container", "defaultRequest": {"cpu": "300m"}, "default": {"cpu": "16", "memory": "64Gi"}}
        ]
        limits[0]["defaultRequest"]["memory"] = self.r.choice(["384Mi", "1G"])
        return [
            *(make("Namespace", ns, labels={"team": "a" if ns == "shop" else "b"}) for ns in NAMESPACES),
            *(
                make("PriorityClass", n, value=v, globalDefault=n == "normal" and self.chance(0.5))
                for n, v in PRIORITIES.items()
            ),
            make("LimitRange", "defaults", "capped", spec={"limits": limits}),
            make(
                "RuntimeClass",
                "sandbox",
                handler="sandbox",
                overhead={"podFixed": {"cpu": "250m", "memory": "160Mi"}},
                scheduling={
                    "nodeSelector": {"kubernetes.io/os": "linux"},
                    "tolerations": [{"key": "spot", "operator": "Exists"}],
                },
            ),
        ]

    def _storage(self) -> list[Document]:
        late: Document = {"volumeBindingMode": "WaitForFirstConsumer"}
        zones = [{"matchLabelExpressions": [{"key": ZONE, "values": self.some(ZONES)}]}]
        objects = [
            make("StorageClass", "zonal", provisioner=CSI, allowedTopologies=zones, **late),
            make("StorageClass", "local", provisioner="kubernetes.io/no-provisioner", **late),
            make("StorageClass", "immediate", provisioner=CSI),
        ]
        for node in self.nodes:
            name = node["metadata"]["name"]
            driver = {"name": CSI, "nodeID": name, "allocatable": {"count": self.r.choice([1, 2, 25])}}
            objects.append(make("CSINode", name, spec={"drivers": [driver]}))
            if self.chance(0.3):
                objects.append(self._volume(f"local-{name}", "local", is_in(HOST, name), local={"path": "/mnt/disk"}))
        for i in range(18):
            namespace, name = NAMESPACES[i % 3], f"claim-{i}"
            kind = self.r.choice(["bound"] * 5 + ["zonal", "zonal", "local", "local", "immediate"])
            modes = ["ReadWriteOncePod" if kind == "bound" and self.chance(0.25) else "ReadWriteOnce"]
            spec = {"accessModes": modes, "storageClassName": "zonal" if kind == "bound" else kind}
            claim = make(
                "PersistentVolumeClaim", name, namespace, spec=spec | {"resources": {"requests": {"storage": "20Gi"}}}
            )
            if kind == "bound":
                zone = self.r.choice(ZONES)
                volume = self._volume(
                    f"disk-{i}", "zonal", is_in(ZONE, zone), csi={"driver": CSI, "volumeHandle": name}
                )
                if self.chance(0.25):
                    volume["metadata"]["labels"] = {ZONE: zone}
                    del volume["spec"]["nodeAffinity"]
                volume["spec"] |= {"accessModes": modes, "claimRef": {"namespace": namespace, "name": name}}
                claim["spec"]["volumeName"] = f"disk-{i}"
                claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
                claim["status"] = volume["status"] = {"phase": "Bound"}
                objects.append(volume)
            self.claims[namespace].append(name)
            objects.append(claim)
        return objects

    def _volume(self, name: str, storage_class: str, where: Document, **source: Document) -> Document:
        spec = {
            "capacity": {"storage": self.r.choice(["10Gi", "50Gi", "50Gi"])},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": storage_class,
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [where]}]}},
        }
        return make("PersistentVolume", name, spec=spec | source, status={"phase": "Available"})

    def _workloads(self) -> list[Document]:
        r, objects = self.r, []
        pods: list[Document] = []
        for node in self.nodes:
            spare = int(node["status"]["allocatable"]["cpu"].removesuffix("m")) * r.uniform(0.3, 0.95)
            while spare > 0:
                cpu = r.choice([100, 250, 500, 1000, 1500])
                spare -= cpu
                pods.append(self._running_pod(len(pods), node["metadata"]["name"], cpu))
        for namespace in NAMESPACES:
            for app in APPS:
                labels = {"app": app}
                replicas = sum(
                    p["metadata"]["namespace"] == namespace and p["metadata"]["labels"]["app"] == app for p in pods
                )
                template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": app}]}}
                spec: Document = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
                objects.append(make("ReplicaSet", app, namespace, spec=spec))
                if self.chance(0.3):
                    objects.append(make("Service", app, namespace, spec={"selector": labels, "clusterIP": "None"}))
                for i in range(r.choice([0, 0, 0, 1, 1, 1, 1, 2])):
                    budget = {r.choice(["minAvailable", "maxUnavailable"]): r.choice([0, 1, 2, "25%", "50%", "100%"])}
                    budget |= {"unhealthyPodEvictionPolicy": "AlwaysAllow"} if self.chance(0.2) else {}
                    objects.append(
                        make(
                            "PodDisruptionBudget",
                            f"{app}-{i}",
                            namespace,
                            spec=budget | {"selector": {"matchLabels": labels}},
                        )
                    )
        return objects + pods

    def _running_pod(self, index: int, node: str, cpu: int) -> Document:
        r, app = self.r, self.r.choice(APPS)
        pod = self._pod(f"{app}-{index}", r.choice(NAMESPACES), app)
        pod["metadata"]["ownerReferences"] = owned_by("ReplicaSet", app)
        pod["spec"] |= {"nodeName": node, "priorityClassName": r.choice(["low", "normal", "normal", "high"])}
        pod["spec"]["containers"][0]["resources"] = {
            "requests": {"cpu": f"{cpu}m", "memory": f"{cpu * r.randint(1, 3)}Mi"}
        }
        odds = {
            "no_requests": 0.05,
            "host_port": 0.06,
            "volumes": 0.06,
            "init_containers": 0.05,
            "runtime_class": 0.03,
            "pod_anti_affinity": 0.02,
            "pod_affinity": 0.03,
            "preferred_pod_affinity": 0.08,
        }
        for feature, p in odds.items():
            if self.chance(p):
                self.features[feature](pod)
        phase = r.choice(["Running"] * 28 + ["Succeeded", "Failed"])
        ready = {"type": "Ready", "status": str(phase == "Running" and self.chance(0.92))}
        pod["status"] = {
            "phase": phase,
            "conditions": [ready],
            "startTime": f"2026-01-01T{index // 60:02}:{index % 60:02}:00Z",
        }
        if phase == "Running" and self.chance(0.03):
            pod["metadata"]["deletionTimestamp"] = "2026-01-02T00:00:00Z"
        return pod
