"""Model folders and counting with them. Nothing here imports PyTorch."""
