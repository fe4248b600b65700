"""What every method trains on: windows of photos, cached features, and their loader."""
