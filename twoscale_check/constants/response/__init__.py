"""How the law of the next point responds to a move of one current point y."""
