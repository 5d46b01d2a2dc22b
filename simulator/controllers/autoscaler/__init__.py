"""Cluster Autoscaler's decisions, with every placement made by the scheduler."""

from simulator.controllers.autoscaler.families import (
    DrainRule,
    Estimate,
    Expander,
    Hold,
    Offer,
    PodFilter,
    ScaleDownOptions,
    ScaleUpOptions,
)
from simulator.controllers.autoscaler.growth import scale_up
from simulator.controllers.autoscaler.shrinkage import scale_down

__all__ = [
    "DrainRule",
    "Estimate",
    "Expander",
    "Hold",
    "Offer",
    "PodFilter",
    "ScaleDownOptions",
    "ScaleUpOptions",
    "scale_down",
    "scale_up",
]
