"""Holds the product to what a real Kubernetes control plane answers. See docs/conformance.md."""
