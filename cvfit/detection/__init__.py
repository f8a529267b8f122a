"""Every line of an image."""
