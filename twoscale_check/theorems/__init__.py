"""The statements of the two-scale paper."""
