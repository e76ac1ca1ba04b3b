"""The compiled code that runs for each row. Nothing here is public."""
