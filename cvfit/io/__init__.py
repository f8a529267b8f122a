"""Reading images, video and tables."""
