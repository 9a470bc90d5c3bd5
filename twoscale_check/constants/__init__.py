"""Solvers for sharp constants and their witnesses."""
