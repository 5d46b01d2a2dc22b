"""Times the product, and the real scheduler, on the same work."""
