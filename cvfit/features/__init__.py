"""Images to points."""
