"""Polygons from masks and contours, and the skew of a page."""
