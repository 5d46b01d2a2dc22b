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

__all__ = [
    "DrainRule",
    "Estimate",
    "Expander",
    "Hold",
    "Offer",
    "PodFilter",
    "ScaleDownOptions",
    "ScaleUpOptions",
    "scale_up",
]
