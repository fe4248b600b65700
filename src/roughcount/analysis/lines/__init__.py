"""People in and out across a line."""
