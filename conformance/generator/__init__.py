"""Seeded small clusters, and probe pods that mix every scheduling feature."""
