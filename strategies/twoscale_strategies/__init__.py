"""Hypothesis strategies for objects whose constants are known by construction."""
