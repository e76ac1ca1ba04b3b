"""Which rows each window and period holds."""
