"""What the controllers of a cluster do about a change: workloads, evictions, autoscalers."""
