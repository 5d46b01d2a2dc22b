"""Which images are known to run on an architecture. The scheduler never looks, so nothing else may be assumed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from simulator.cluster import Cluster
from simulator.controllers.fleet.instances import arch_of
from simulator.kube.node import Node
from simulator.kube.podspec import PodSpec

_DEFAULT_REGISTRY = re.compile(r"^((index\.|registry-1\.)?docker\.io/)?(library/)?")
_REFERENCE = re.compile(r"(?P<repository>.*?)(:(?P<tag>[^:/@]*))?(@(?P<digest>.*))?", re.S)


def architecture_of(node: Node) -> str:
    return node.arch or arch_of(node.instance_type)


def images_of(spec: PodSpec) -> list[str]:
    return sorted({container.image for container in spec.init_containers + spec.containers})


def entries_in(written: Iterable[str] | str) -> tuple[str, ...]:
    """A list, or text with an image on each line. Comments, list marks, quotes and commas are dropped."""
    lines = [line for part in ([written] if isinstance(written, str) else written) for line in part.splitlines()]
    words = (word.strip("\"'") for line in lines for word in re.split(r"[\s,;\ufeff]+", line.partition("#")[0]))
    return tuple(dict.fromkeys(word for word in words if word not in ("", "-")))


def _parts(image: str) -> tuple[str, str, str]:
    found = _REFERENCE.fullmatch(_DEFAULT_REGISTRY.sub("", image))
    assert found
    return found["repository"], found["tag"] or "", found["digest"] or ""


class KnownImages:
    """Those that the user lists as multi-arch, and those that a ready pod of the snapshot runs on the architecture."""

    def __init__(self, cluster: Cluster, multi_arch: Iterable[str]) -> None:
        self._listed, self._verdicts = list(map(_parts, multi_arch)), dict[str, bool]()
        nodes = cluster.snapshot.objects.get("Node", ())
        arch_on = {node.name: architecture_of(node) for node in nodes if isinstance(node, Node)}
        running = {(pod.shape, arch_on[pod.node]) for pod in cluster.snapshot.pods if pod.ready and pod.node in arch_on}
        self._seen = {(image, arch) for shape, arch in running for image in images_of(shape.spec)}

    def unknown(self, spec: PodSpec, arch: str) -> list[str]:
        return [image for image in images_of(spec) if (image, arch) not in self._seen and not self._is_listed(image)]

    def _is_listed(self, image: str) -> bool:
        if image not in self._verdicts:
            self._verdicts[image] = any(_covers(entry, _parts(image)) for entry in self._listed)
        return self._verdicts[image]


def _covers(entry: tuple[str, str, str], image: tuple[str, str, str]) -> bool:
    """A digest may name one architecture's build, so only the same digest vouches for it."""
    if not fnmatchcase(image[0], entry[0]):
        return False
    if image[2] or entry[2]:
        return bool(image[2]) and fnmatchcase(image[2], entry[2])
    return not entry[1] or fnmatchcase(image[1] or "latest", entry[1])
