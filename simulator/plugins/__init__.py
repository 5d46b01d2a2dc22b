"""The built-in plugins, one a file. `BUILT_IN` is registered by entry point, as a third party's would be."""

from simulator.plugins.balanced_allocation import NodeResourcesBalancedAllocation
from simulator.plugins.capacity_scheduling import CapacityScheduling
from simulator.plugins.cheaper_nodes import CheaperNodes
from simulator.plugins.coscheduling import Coscheduling
from simulator.plugins.cpu_overcommit import CPUOvercommit
from simulator.plugins.default_preemption import DefaultPreemption
from simulator.plugins.image_locality import ImageLocality
from simulator.plugins.inter_pod_affinity import InterPodAffinity
from simulator.plugins.node_affinity import NodeAffinity
from simulator.plugins.node_name import NodeName
from simulator.plugins.node_ports import NodePorts
from simulator.plugins.node_resources_allocatable import NodeResourcesAllocatable
from simulator.plugins.node_resources_fit import NodeResourcesFit
from simulator.plugins.node_unschedulable import NodeUnschedulable
from simulator.plugins.node_volume_limits import NodeVolumeLimits
from simulator.plugins.pod_topology_spread import PodTopologySpread
from simulator.plugins.priority_sort import PrioritySort
from simulator.plugins.qos_sort import QOSSort
from simulator.plugins.real_usage import RealUsage
from simulator.plugins.scheduling_gates import SchedulingGates
from simulator.plugins.taint_toleration import TaintToleration
from simulator.plugins.trimaran import LoadVariationRiskBalancing, TargetLoadPacking
from simulator.plugins.volume_binding import VolumeBinding
from simulator.plugins.volume_restrictions import VolumeRestrictions
from simulator.plugins.volume_zone import VolumeZone

BUILT_IN = [
    DefaultPreemption,
    ImageLocality,
    InterPodAffinity,
    NodeAffinity,
    NodeName,
    NodePorts,
    NodeResourcesBalancedAllocation,
    NodeResourcesFit,
    NodeUnschedulable,
    NodeVolumeLimits,
    PodTopologySpread,
    PrioritySort,
    SchedulingGates,
    TaintToleration,
    VolumeBinding,
    VolumeRestrictions,
    VolumeZone,
    # Off unless a profile enables them.
    CapacityScheduling,
    CheaperNodes,
    Coscheduling,
    CPUOvercommit,
    LoadVariationRiskBalancing,
    NodeResourcesAllocatable,
    QOSSort,
    RealUsage,
    TargetLoadPacking,
]
