"""Claims and conjectures, searched until they have a verdict."""
