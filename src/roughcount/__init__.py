"""roughcount."""
