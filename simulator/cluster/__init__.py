"""The mutable state of one simulation."""

from simulator.cluster.caches import cached_on, per_row
from simulator.cluster.columns import Ints, Mask, Rows, SparseColumn
from simulator.cluster.pod_index import Query
from simulator.cluster.state import Change, Cluster, Note

__all__ = ["Change", "Cluster", "Ints", "Mask", "Note", "Query", "Rows", "SparseColumn", "cached_on", "per_row"]
