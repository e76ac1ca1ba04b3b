"""Snapshots as a terminal shows them."""
