"""Whether a workload can move to another CPU architecture. The scheduler never asks, so an unknown must not pass."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from simulator.kube.node import ARCH, BETA_ARCH
from simulator.kube.podspec import PodSpec

_KEYS = (ARCH, BETA_ARCH)


def selected_arch(node_selector: Mapping[str, str]) -> str:
    return node_selector.get(ARCH) or node_selector.get(BETA_ARCH, "")


def is_pinned_elsewhere(spec: PodSpec, arch: str) -> bool:
    if any(spec.node_selector.get(key, arch) != arch for key in _KEYS):
        return True
    required = spec.affinity and spec.affinity.node_affinity and spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    return bool(terms) and all(
        any(each.key in _KEYS and not each.accepts(arch) for each in term.match_expressions) for term in terms
    )


def unlisted_images(spec: PodSpec, patterns: Sequence[str]) -> list[str]:
    """A pattern with no tag stands for every tag of its repository."""

    def is_listed(image: str) -> bool:
        tagged = image.partition("@")[0]
        repository, _, tag = tagged.rpartition(":")
        spellings = {image, tagged, tagged if "/" in tag or not repository else repository}
        return any(fnmatchcase(spelling, pattern) for spelling in spellings for pattern in patterns)

    return sorted({each.image for each in spec.init_containers + spec.containers if not is_listed(each.image)})
