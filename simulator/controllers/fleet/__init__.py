"""Node groups: which nodes belong together, what a new one is like, and what they cost."""

from simulator.controllers.fleet.groups import Fleet, Group
from simulator.controllers.fleet.instances import InstanceType
from simulator.controllers.fleet.specs import ClusterLimits, GroupSpec, Prices
from simulator.controllers.fleet.templates import NewNode, Template

__all__ = ["ClusterLimits", "Fleet", "Group", "GroupSpec", "InstanceType", "NewNode", "Prices", "Template"]
