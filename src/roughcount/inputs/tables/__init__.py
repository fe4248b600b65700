"""The files behind label tables."""
