"""Labels, the count map and the estimate. Nothing here imports another package."""
