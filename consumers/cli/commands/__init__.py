"""A module for each command, and the options that several share."""
