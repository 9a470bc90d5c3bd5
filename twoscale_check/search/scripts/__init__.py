"""Stand-alone programs that reproduce a counterexample."""
