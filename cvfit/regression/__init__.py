"""Linear and polynomial models."""
