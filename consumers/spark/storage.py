"""Keeps the driver's totals in the query's checkpoint folder, on whatever file system holds it."""

from typing import Any

from pyspark.sql import SparkSession

from .totals import QueryTotals


class Storage:
    """A file named for its micro-batch, which gets that name only once it is whole."""

    def __init__(self, spark: SparkSession, checkpoint: str) -> None:
        self.root = checkpoint
        session: Any = spark
        self._path = session._jvm.org.apache.hadoop.fs.Path
        self._folder = self._path(checkpoint, "streameval")
        hadoop = session._jsparkSession.sessionState().newHadoopConf()
        self._files = self._folder.getFileSystem(hadoop)

    def load(self, empty: QueryTotals) -> QueryTotals:
        """The stored totals, or ``empty``. Raises ``ValueError`` if they cannot be carried on."""
        if not (batches := self._batches()):
            return empty
        source = self._files.open(self._file(max(batches)))
        try:
            totals = QueryTotals.from_bytes(bytes(source.readAllBytes()))
        except ValueError as error:
            raise ValueError(f"cannot load the totals in {self}: {error}") from None
        finally:
            source.close()
        for name, given in empty.fixed().items():
            if (was := totals.fixed()[name]) != given:
                raise ValueError(
                    f"the totals in {self} were counted with {name}={was!r}, not {given!r}:"
                    " give the same settings, or a new checkpoint"
                )
        return totals

    def save(self, totals: QueryTotals) -> None:
        unfinished, older = self._file("unfinished"), self._batches()
        sink = self._files.create(unfinished, True)
        try:
            sink.write(totals.to_bytes())
        finally:
            sink.close()
        if not self._files.rename(unfinished, self._file(totals.batch)):
            raise OSError(f"cannot store micro-batch {totals.batch} in {self}")
        for batch in older:
            self._files.delete(self._file(batch), False)

    def _file(self, name: int | str) -> Any:
        return self._path(self._folder, str(name))

    def _batches(self) -> list[int]:
        listing = self._files.listStatus(self._folder) if self._files.exists(self._folder) else []
        return [int(name) for entry in listing if (name := entry.getPath().getName()).isdecimal()]

    def __str__(self) -> str:
        return str(self._folder.toString())
