"""Live sources: their addresses, their certificates and their gaps."""
