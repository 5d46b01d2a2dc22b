"""The descheduler's strategies, one a file."""

from simulator.controllers.descheduler.strategies.anti_affinity import RemovePodsViolatingInterPodAntiAffinity
from simulator.controllers.descheduler.strategies.duplicates import RemoveDuplicates
from simulator.controllers.descheduler.strategies.failed_pods import RemoveFailedPods
from simulator.controllers.descheduler.strategies.high_utilization import HighNodeUtilization
from simulator.controllers.descheduler.strategies.lifetime import PodLifeTime
from simulator.controllers.descheduler.strategies.low_utilization import LowNodeUtilization
from simulator.controllers.descheduler.strategies.node_affinity import RemovePodsViolatingNodeAffinity
from simulator.controllers.descheduler.strategies.node_taints import RemovePodsViolatingNodeTaints
from simulator.controllers.descheduler.strategies.restarts import RemovePodsHavingTooManyRestarts
from simulator.controllers.descheduler.strategies.topology_spread import RemovePodsViolatingTopologySpreadConstraint
from simulator.controllers.descheduler.strategy import Strategy

STRATEGIES: dict[str, type[Strategy]] = {
    each.__name__: each
    for each in (
        HighNodeUtilization,
        LowNodeUtilization,
        PodLifeTime,
        RemoveDuplicates,
        RemoveFailedPods,
        RemovePodsHavingTooManyRestarts,
        RemovePodsViolatingInterPodAntiAffinity,
        RemovePodsViolatingNodeAffinity,
        RemovePodsViolatingNodeTaints,
        RemovePodsViolatingTopologySpreadConstraint,
    )
}
