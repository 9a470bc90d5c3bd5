"""Solvers for sharp constants in two dimensions and more."""
