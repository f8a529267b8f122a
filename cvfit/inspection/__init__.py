"""Checking parts against a recipe."""
