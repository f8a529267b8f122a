"""Copies of a picture file with its pixels moved, and all else as it was."""
