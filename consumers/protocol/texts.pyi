from typing import Any

from numpy.typing import NDArray

def read_texts(packed: Any) -> tuple[NDArray[Any], memoryview, NDArray[Any] | None] | None: ...
