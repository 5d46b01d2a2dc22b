"""A profile's configuration merged with the defaults: which plugins run at which point, in which order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from simulator.errors import InputError, RunError
from simulator.kube.shape import Shape
from simulator.scheduler.framework.config import PluginRef, PluginSet, ProfileConfig
from simulator.scheduler.framework.delegate import Delegate
from simulator.scheduler.framework.extenders import Extender
from simulator.scheduler.framework.plugin import Plugin, ask, plugin_failed
from simulator.scheduler.framework.registry import installed, plugins_of

DEFAULT_PLUGINS = {
    "SchedulingGates": 0,
    "PrioritySort": 0,
    "NodeUnschedulable": 0,
    "NodeName": 0,
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "NodePorts": 0,
    "NodeResourcesFit": 1,
    "VolumeRestrictions": 0,
    "NodeVolumeLimits": 0,
    "VolumeBinding": 0,
    "VolumeZone": 0,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "DynamicResources": 2,
    "DefaultPreemption": 0,
    "NodeResourcesBalancedAllocation": 1,
    "ImageLocality": 1,
}
# Upstream plugins with nothing to simulate.
_INERT = ("DefaultBinder", "EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits")
GATED_PLUGINS = ("NodeDeclaredFeatures", "GangScheduling")
"""These follow the default ones while the feature gate of the same name is on."""
# A PodGroup that they would place is reported as an unknown.
_OF_PLACEMENTS = ("TopologyPlacementGenerator", "PodGroupPodsCount")
_METHODS = {"queue_sort": "queue_key"}
_SHAPES_KEPT = 8192


@dataclass(frozen=True, slots=True)
class ShapePlugins:
    """The plugins that have a say about one shape."""

    pre_enqueue: list[Plugin]
    pre_filter: list[Plugin]
    filter: list[Plugin]
    post_filter: list[Plugin]
    reserve: list[Plugin]
    permit: list[Plugin]
    alike_by_shape: bool
    gains_from_arrivals: bool
    extenders: Sequence[Extender] = ()
    remote: Delegate | None = None


class Profile:
    def __init__(
        self,
        config: ProfileConfig,
        extenders: Sequence[Extender] = (),
        ignored: Sequence[str] = (),
        gated: Sequence[str] = (),
    ) -> None:
        """`ignored` are the resources that extenders count in the scheduler's place. `gated` plugins are on too."""
        self._defaults = DEFAULT_PLUGINS | dict.fromkeys(gated, 0)
        self.name, self._config = config.scheduler_name, config
        self._extenders, self._ignored = extenders, ignored
        self.unknown: list[str] = []
        """Plugins that the configuration enables and we do not have."""
        self._classes = plugins_of(Plugin)
        self._instances: dict[str, Plugin] = {}
        self._shared = self._multi_point()
        self._by_shape: dict[Shape, ShapePlugins] = {}
        self._by_plugins: dict[frozenset[Plugin], tuple[dict[str, list[Plugin]], list[Plugin]]] = {}
        configured = [entry.name for entry in config.plugin_config]
        if repeated := next((name for name in configured if configured.count(name) > 1), None):
            raise InputError(f"{repeated} is configured twice", field="pluginConfig", fix="Merge the two entries.")
        points = ("pre_enqueue", "queue_sort", "pre_filter", "filter", "post_filter", "score", "reserve", "permit")
        self.points = {point: self._at(point) for point in points}
        for point in ("pre_score", "pre_bind", "bind", "post_bind"):
            for ref in getattr(config.plugins, point).enabled:
                self._plugin(ref.name)
        filters = [plugin for plugin, _ in self.points["filter"]]
        for plugin in filters:
            ask(plugin, "joins", filters)
        self.remote = next((each for each in self.plugins if isinstance(each, Delegate)), None)
        self.scorers = self.points["score"]
        self.with_gaps = [each for each in self.plugins if each.defines("not_modelled")]
        self.sorter = next((plugin for plugin, _ in self.points["queue_sort"]), None)

    @property
    def plugins(self) -> list[Plugin]:
        return list(self._instances.values())

    def for_shape(self, shape: Shape) -> ShapePlugins:
        plugins = self._by_shape.get(shape)
        if plugins is None:
            if len(self._by_shape) >= _SHAPES_KEPT:
                self._by_shape.clear()
            plugins = self._by_shape[shape] = self._choose(shape)
        return plugins

    def _choose(self, shape: Shape) -> ShapePlugins:
        concerned = {plugin for plugin in self._instances.values() if ask(plugin, "applies", shape)}
        if shape.spec.node_name:  # it skips the scheduler
            concerned = {plugin for plugin in concerned if plugin.runs_on_kubelet}
        at, judges = self._points_of(frozenset(concerned))
        extenders = [extender for extender in self._extenders if extender.applies(shape)]
        remote = self.remote if self.remote in concerned else None
        opaque = bool(extenders or remote)
        return ShapePlugins(
            at["pre_enqueue"],
            at["pre_filter"],
            at["filter"],
            at["post_filter"],
            at["reserve"],
            at["permit"],
            alike_by_shape=not (shape.has_own_claims or opaque) and all(plugin.alike_by_shape for plugin in judges),
            gains_from_arrivals=opaque or any(ask(plugin, "gains_from_arrivals", shape) for plugin in judges),
            extenders=extenders,
            remote=remote,
        )

    def _points_of(self, concerned: frozenset[Plugin]) -> tuple[dict[str, list[Plugin]], list[Plugin]]:
        """These plugins by extension point, and those of them that can keep a pod off a node."""
        if concerned not in self._by_plugins:
            at = {point: [each for each, _ in plugins if each in concerned] for point, plugins in self.points.items()}
            judges = (each for point, plugins in at.items() if point not in ("score", "queue_sort") for each in plugins)
            self._by_plugins[concerned] = at, list(dict.fromkeys(judges))
        return self._by_plugins[concerned]

    def _multi_point(self) -> list[PluginRef]:
        written = self._config.plugins.multi_point
        custom = {ref.name: ref for ref in written.enabled}
        kept = [name for name in self._defaults if not written.disables(name)]
        return [custom.pop(name, PluginRef(name, self._defaults[name])) for name in kept] + list(custom.values())

    def _at(self, point: str) -> list[tuple[Plugin, int]]:
        written: PluginSet = getattr(self._config.plugins, point)
        explicit = {ref.name: ref for ref in written.enabled}
        shared = [ref for ref in self._shared if not written.disables(ref.name)]
        overriding = [ref for ref in written.enabled if any(other.name == ref.name for other in shared)]
        refs = overriding + [ref for ref in shared if ref.name not in explicit]
        refs += [ref for ref in written.enabled if ref not in overriding]
        found = [(self._plugin(ref.name), ref.weight or 1) for ref in refs]
        chosen = [(plugin, weight) for plugin, weight in found if plugin and plugin.defines(_METHODS.get(point, point))]
        # kube-scheduler takes one sorter only; whichever was added to the default is the one that was meant.
        return sorted(chosen, key=lambda each: each[0].name in DEFAULT_PLUGINS) if point == "queue_sort" else chosen

    def _plugin(self, name: str) -> Plugin | None:
        if name in self._instances or name in (*_INERT, *_OF_PLACEMENTS) or name in self.unknown:
            return self._instances.get(name)
        if name not in self._classes:
            if broken := next((each for each in installed() if each.error and each.name in (name, "builtin")), None):
                raise RunError(f"plugin {name} could not be loaded: {broken.error}")
            self.unknown.append(name)
            return None
        entries = [(i, entry.args) for i, entry in enumerate(self._config.plugin_config) if entry.name == name]
        position, args = entries[0] if entries else (0, {})
        if self._ignored:
            args = self._classes[name].args_beside_extenders(args, self._ignored)
        try:
            plugin = self._classes[name]({k: v for k, v in args.items() if k not in ("apiVersion", "kind")})
        except InputError as error:
            raise error.within(field=f"pluginConfig[{position}].args") from None
        except Exception as error:
            raise plugin_failed(name, error) from error
        self._instances[name] = plugin
        return plugin
