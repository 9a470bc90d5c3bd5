"""Probability measures, their functionals and the divergences between them."""
