"""A user's one-point function as batched values and derivatives."""
