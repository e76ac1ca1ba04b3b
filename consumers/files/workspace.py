"""A private DuckDB database, and the folder that it spills to."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

Progress = Callable[[str, float | None], None]
"""Is told what is being done, and the share of it that is finished if that is known."""

# Each thread needs its own part of the memory limit.
MOST_THREADS = 4


class InputError(Exception):
    """The files cannot be read as they are. The message names the cause."""


class Workspace:
    def __init__(
        self, folder: Path, db: duckdb.DuckDBPyConnection, memory: int, progress: Progress
    ) -> None:
        self.db = db
        self.memory = memory
        """In bytes."""
        self.progress = progress
        self._folder = folder
        self._serial = count()

    def new_path(self) -> Path:
        return self._folder / f"file{next(self._serial)}"

    def constant(self, text: str) -> str:
        """SQL for any text. It is spelled in hexadecimal, so no part of it can be read as SQL."""
        return f"decode(unhex('{text.encode(errors='replace').hex()}'))"

    def first(self, query: str) -> tuple[Any, ...] | None:
        rows = self.db.execute(f"{query} LIMIT 1").fetchall()
        return rows[0] if rows else None

    def batches(self, query: str, size: int, doing: str) -> Iterator[Any]:
        """The result as Arrow batches, in order. No other query may run on ``db`` meanwhile."""
        self.progress(doing, None)
        for batch in self.db.sql(query).to_arrow_reader(size):
            percent = self.db.query_progress()
            self.progress(doing, percent / 100 if percent >= 0 else None)
            yield batch


@contextmanager
def workspace(memory: int = 1024, progress: Progress = lambda *_: None) -> Iterator[Workspace]:
    """``memory`` is in MiB. Everything written is removed on leaving."""
    with tempfile.TemporaryDirectory(prefix="streameval-") as folder:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,
            "memory_limit": f"{memory}MiB",
            "temp_directory": os.path.join(folder, "spill"),
            "threads": min(os.cpu_count() or 1, MOST_THREADS),
        }
        with duckdb.connect(config=config) as db:
            db.execute(
                "SET TimeZone = 'UTC'; SET enable_progress_bar = true;"
                "SET enable_progress_bar_print = false"
            )
            try:
                yield Workspace(Path(folder), db, memory << 20, progress)
            except duckdb.OutOfMemoryException as error:
                raise InputError(f"{first_line(error)}; raise --memory") from error
            except (duckdb.Error, OSError) as error:
                raise InputError(first_line(error)) from error


def first_line(error: Exception) -> str:
    """DuckDB's further lines advise on options that are not this program's."""
    return str(error).strip().partition("\n")[0]
