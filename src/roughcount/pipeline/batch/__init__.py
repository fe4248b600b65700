"""A whole run of `roughcount count`, on one machine or many."""
