"""Node groups: which nodes belong together, and what they cost."""

from simulator.controllers.fleet.groups import Fleet, GroupSpec

__all__ = ["Fleet", "GroupSpec"]
