"""Readers of the public counting benchmarks, one module each."""
