"""The service: its loop, inputs and config, and what it counts and publishes."""
