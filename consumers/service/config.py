"""Which streams a service counts, and how: from its arguments or from a TOML file."""

import difflib
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import msgspec

from streameval.monitor import DEFAULT_MAX_IDS, IdBudget, Settings, check_name

from ..paths import PathText
from .addresses import Addresses
from .intake import MAX_STREAMS


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """All the settings that decide what a message does to the numbers."""

    streams: dict[str, Settings] = {}
    others: Settings | None = None
    """For streams that are made on first use; without it they are refused."""
    max_streams: int = MAX_STREAMS
    max_ids: int = DEFAULT_MAX_IDS

    def settings(self, stream: str) -> Settings | None:
        return self.streams.get(stream, self.others)


def make_config(
    path: PathText | None,
    max_ids: int | None = None,
    max_streams: int | None = None,
    addresses: Addresses | None = None,
    **settings: Any,
) -> Config:
    """Take either a file, or ``task`` and other settings for every stream. ``None`` is absent.

    Webhooks go into ``addresses``, as a config is stored.
    """
    addresses = addresses or Addresses()
    settings = {key: value for key, value in settings.items() if value is not None}
    if max_streams is not None and (type(max_streams) is not int or max_streams < 1):
        raise ValueError(f"max_streams must be at least 1, got {max_streams!r}")
    if path is None:
        if "task" not in settings:
            raise ValueError("give a task for every stream, or a config file that declares them")
        settings = addresses.take(settings)
        config = Config(others=Settings.of(**settings), max_streams=max_streams or MAX_STREAMS)
    elif max_streams is not None:
        raise ValueError("max_streams does not go with a config file, which declares every stream")
    elif settings:
        raise ValueError(f"with a config file, {min(settings)} goes in each [streams.NAME] table")
    else:
        config = _read(Path(path), addresses)
    if max_ids is None:
        return config
    return msgspec.structs.replace(config, max_ids=IdBudget(max_ids).max_ids)


def _read(path: Path, addresses: Addresses) -> Config:
    try:
        document = tomllib.loads(path.read_bytes().decode("utf-8-sig"))
        _check_keys(document, ("max_ids", "streams", "webhook"))
        addresses.take(document)
        tables = document.get("streams")
        if not tables or not isinstance(tables, dict):
            raise ValueError("it declares no stream: add a [streams.NAME] table")
        return Config(
            streams={name: _read_stream(name, each, addresses) for name, each in tables.items()},
            max_ids=IdBudget(document.get("max_ids", DEFAULT_MAX_IDS)).max_ids,
        )
    except OSError as error:
        raise ValueError(f"cannot read the config file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path}: it is not UTF-8 text") from None
    except RecursionError:
        raise ValueError(f"{path}: it is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read_stream(name: str, table: object, addresses: Addresses) -> Settings:
    try:
        check_name("its name", name)
        if not isinstance(table, dict):
            raise ValueError("expected a [streams.NAME] table")
        if "max_ids" in table:
            raise ValueError("max_ids is for all streams together: put it at the top of the file")
        _check_keys(table, (*Settings.__struct_fields__, "webhook"))
        table = addresses.take(table, name)
        if "task" not in table:
            raise ValueError("task is missing")
        for key, value in table.items():
            if isinstance(value, dict) and key != "models":  # Its keys would pass for a list.
                raise ValueError(f"{key} cannot be a table")
        return Settings.of(**table)
    except ValueError as error:
        raise ValueError(f"stream {name!r}: {error}") from None


def _check_keys(table: Mapping[str, Any], known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            similar = difflib.get_close_matches(key, known, n=1)
            hint = f"did you mean {similar[0]}?" if similar else f"expected {', '.join(known)}"
            raise ValueError(f"unknown key {key!r}: {hint}")
