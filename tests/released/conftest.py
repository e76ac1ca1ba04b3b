import json
import tarfile

import pytest

from .support import ARCHIVES


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path):
    """A folder of what one release stored."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def expected(stored):
    return json.loads((stored / "expected.json").read_text())
