"""`streameval demo`, with its learners and its service."""
