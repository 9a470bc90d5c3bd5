"""Proofs of counterexamples in ball arithmetic."""
