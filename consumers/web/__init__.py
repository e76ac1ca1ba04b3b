"""The HTTP side of the service, and the page that shows snapshots with or without it."""
