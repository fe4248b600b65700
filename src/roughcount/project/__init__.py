"""A served folder with all the work that is kept about it. The page only shows this."""
