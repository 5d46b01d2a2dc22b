"""Which images are known to run on an architecture. The scheduler never looks, so nothing else may be assumed."""

from __future__ import annotations

import re
from collections.abc import Iterable

from simulator.cluster import Cluster
from simulator.controllers.architecture import unlisted_images
from simulator.controllers.fleet.instances import arch_of
from simulator.kube.node import Node
from simulator.kube.podspec import PodSpec


def architecture_of(node: Node) -> str:
    return node.arch or arch_of(node.instance_type)


def entries_in(written: Iterable[str] | str) -> tuple[str, ...]:
    """A list, or text with an image on each line. Comments, list marks, quotes and commas are dropped."""
    lines = [line for part in ([written] if isinstance(written, str) else written) for line in part.splitlines()]
    words = (word.strip("\"'") for line in lines for word in re.split(r"[\s,;\ufeff]+", line.partition("#")[0]))
    return tuple(dict.fromkeys(word for word in words if word not in ("", "-")))


class KnownImages:
    """Those that the user lists as multi-arch, and those that a ready pod of the snapshot runs on the architecture."""

    def __init__(self, cluster: Cluster, multi_arch: Iterable[str]) -> None:
        self._listed = tuple(multi_arch)
        nodes = cluster.snapshot.objects.get("Node", ())
        arch_on = {node.name: architecture_of(node) for node in nodes if isinstance(node, Node)}
        running = {(pod.shape, arch_on[pod.node]) for pod in cluster.snapshot.pods if pod.ready and pod.node in arch_on}
        self._seen = {(image, arch) for shape, arch in running for image in unlisted_images(shape.spec, ())}

    def unknown(self, spec: PodSpec, arch: str) -> list[str]:
        return [image for image in unlisted_images(spec, self._listed) if (image, arch) not in self._seen]
