"""Two plugins: a plain function, and a class that judges all nodes at once."""

from simulator.plugin_api import MAX_SCORE, Cluster, Ints, Node, NodeOnlyPlugin, Pod, Rows, node_filter


@node_filter("SameTeam")
def same_team(pod: Pod, node: Node, label: str = "team") -> str | None:
    """Keeps a team's nodes for that team's pods."""
    owner = node.labels.get(label)
    if owner and owner != pod.labels.get(label):
        return f"node(s) belong to team {owner}"
    return None


class GpuLast(NodeOnlyPlugin):
    """Steers pods that need no GPU away from nodes that have one."""

    name = "GpuLast"

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Ints | None:
        if pod.requests.get("nvidia.com/gpu"):
            return None
        scores: Ints = (cluster.nodes.allocatable("nvidia.com/gpu")[rows] == 0) * MAX_SCORE
        return scores
