"""An invented production cluster with problems worth finding, and scenarios that find them."""

from simulator.demo.cluster import demo_documents
from simulator.demo.scenarios import example_scenarios

__all__ = ["demo_documents", "example_scenarios"]
