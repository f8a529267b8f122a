"""Lines among outliers."""
