"""A cluster at one moment. Never changed: any number of simulations may start from it."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from simulator.kube.meta import KubeObject
from simulator.kube.pod import Pod


@dataclass(frozen=True, slots=True)
class Snapshot:
    pods: list[Pod] = field(default_factory=list)
    objects: dict[str, list[KubeObject]] = field(default_factory=dict)
    """Everything but pods, by kind."""
    kinds: frozenset[str] = frozenset()
    """The kinds that the dump covers, those it shows to have no objects included."""
    taken_at: datetime | None = None
    """The dump's own time, or else the latest time that any of its objects mentions."""
    kubernetes_version: str = ""
    warnings: tuple[str, ...] = ()
    node_templates: dict[str, KubeObject] = field(default_factory=dict)
    """Cluster Autoscaler's own template Node for each group, from a debugging snapshot."""
