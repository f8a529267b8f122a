"""Reading images, video, tables and calibrations."""
