"""The disk: a journal, checkpoints and history, in SQLite."""

from .database import StateError
from .folder import DEFAULT_FOLDER

__all__ = ["DEFAULT_FOLDER", "StateError"]
