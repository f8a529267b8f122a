"""Points to lines and models."""
