"""Sockets, connections and keys."""
