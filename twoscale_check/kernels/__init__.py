"""Markov kernels and the laws that they generate."""
