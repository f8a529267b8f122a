"""Stills and video."""
