"""Teaching without PyTorch: a small head, fitted on what a shipped model sees in each cell."""
