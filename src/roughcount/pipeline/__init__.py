"""From sources to estimates, and on to the store and the outputs."""
