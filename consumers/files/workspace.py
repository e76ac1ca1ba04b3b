"""A private folder for scratch files, and a DuckDB database that spills to it."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from os import cpu_count
from pathlib import Path
from typing import Any

Progress = Callable[[str, float | None], None]
"""Is told what is being done, and the share of it that is finished if that is known."""

# Each thread needs its own part of the memory limit.
MOST_THREADS = 4


class InputError(Exception):
    """The files cannot be read as they are. The message names the cause."""


@dataclass
class Workspace:
    folder: Path
    memory: int
    """In bytes."""
    progress: Progress
    _stack: ExitStack
    _serial: Iterator[int] = field(default_factory=count)

    def new_path(self) -> Path:
        return self.folder / f"file{next(self._serial)}"

    @cached_property
    def db(self) -> Any:
        """Started on first use, as that takes longer than a small log does."""
        return self._stack.enter_context(self._database())

    @contextmanager
    def _database(self) -> Iterator[Any]:
        import duckdb

        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "preserve_insertion_order": False,
            "memory_limit": f"{self.memory}B",
            "temp_directory": str(self.folder / "spill"),
            "threads": min(cpu_count() or 1, MOST_THREADS),
        }
        try:
            with duckdb.connect(config=config) as db:
                yield db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        except duckdb.OutOfMemoryException as error:
            raise InputError(f"{first_line(error)}; raise --memory") from error
        except duckdb.Error as error:
            raise InputError(first_line(error)) from error


@contextmanager
def workspace(memory: int = 1024, progress: Progress = lambda *_: None) -> Iterator[Workspace]:
    """``memory`` is in MiB. Everything written is removed on leaving."""
    try:
        with tempfile.TemporaryDirectory(prefix="streameval-") as folder, ExitStack() as stack:
            yield Workspace(Path(folder), memory << 20, progress, stack)
    except OSError as error:
        raise InputError(first_line(error)) from error


def first_line(error: Exception) -> str:
    """A library's further lines advise on options that are not this program's."""
    return str(error).strip().partition("\n")[0]
