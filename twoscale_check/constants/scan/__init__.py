"""The search over the current point y of a kernel."""
