"""One line through all the points, or one for each group."""
