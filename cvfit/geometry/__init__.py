"""Lines, points and cameras; the moment sums and the 2x2 solve."""
