"""Rules that find their own domain, and numbers that carry their error."""
