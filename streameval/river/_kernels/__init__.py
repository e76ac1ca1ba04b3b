"""What river's metrics run for each row."""
