"""Reading the dots and boxes that labelling tools save. Each becomes one point with a class."""
