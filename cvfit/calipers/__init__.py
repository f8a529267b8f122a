"""Guided measurement of one edge or stripe."""
