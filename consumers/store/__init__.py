"""A service's state, and how it outlives the process: a journal and checkpoints in SQLite."""

from .database import StateError
from .durable import DurableStore
from .folder import DEFAULT_FOLDER, forget
from .memory import Store

__all__ = ["DEFAULT_FOLDER", "DurableStore", "StateError", "Store", "forget"]
