"""The pods on each node, as changes to those of the snapshot, so that nothing has to be copied."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from simulator.kube.pod import Pod


class PodsByNode:
    def __init__(self, at_start: Mapping[str, dict[str, Pod]]) -> None:
        self._at_start = at_start
        self.put = defaultdict[str, dict[str, Pod | None]](dict)
        """By node and key, over the snapshot's. None stands for one of those that is gone."""

    def of(self, node: str) -> list[Pod]:
        """In no particular order."""
        return list(filter(None, (self._at_start.get(node, {}) | self.put.get(node, {})).values())) if node else []

    def remove(self, pod: Pod) -> None:
        if pod.key in self._at_start.get(pod.node, ()):
            self.put[pod.node][pod.key] = None
        else:
            del self.put[pod.node][pod.key]
