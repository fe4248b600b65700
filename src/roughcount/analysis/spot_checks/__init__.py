"""Correcting a count from a sample of patches that a person counts."""
