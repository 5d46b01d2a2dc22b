"""Small situations whose right answers are known by reasoning."""
