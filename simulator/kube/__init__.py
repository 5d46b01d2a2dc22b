"""Typed Kubernetes objects, holding only the fields that the simulation reads."""
