"""Counting any kind of thing from its places: a few exemplars, or tables of dots and boxes."""
