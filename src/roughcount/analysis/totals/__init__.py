"""One total from pictures that overlap."""
