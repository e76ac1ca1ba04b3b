"""Paths as users give them."""

import os
from pathlib import Path

PathText = str | os.PathLike[str]


def named_folder(setting: str, path: PathText) -> Path:
    if not os.fspath(path):  # An unset variable, which `Path` would take for this folder.
        raise ValueError(f"{setting}: expected a folder, got an empty name")
    return Path(path).absolute()
