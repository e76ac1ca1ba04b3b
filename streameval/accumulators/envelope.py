"""What goes around stored bytes: four bytes of kind, one of version, the body, and the CRC-32 of
all that, little-endian."""

import zlib
from collections.abc import Callable
from typing import NamedTuple


class Envelope(NamedTuple):
    magic: bytes
    version: int
    holds: str
    """What is inside, for a message."""
    upgrade: Callable[[memoryview], bytes]
    """Brings a body of version 1, which has been released, to ``version``."""

    def seal(self, body: bytes) -> bytes:
        data = self.magic + bytes([self.version]) + body
        return data + _checksum(data)

    def open(self, data: bytes | bytearray | memoryview) -> memoryview:
        """The body as of the current version, or ValueError."""
        view = memoryview(data).cast("B")
        if view[:4] != self.magic or len(view) < 9:
            raise ValueError(f"these bytes are damaged, or are not {self.holds}")
        if view[4] not in (1, self.version):
            raise ValueError(
                f"these bytes are in format version {view[4]}, and this streameval reads "
                f"version {self.version}: upgrade streameval"
            )
        if view[-4:] != _checksum(view[:-4]):
            raise ValueError("damaged state: its checksum is wrong")
        if view[4] == self.version:
            return view[5:-4]
        try:
            return memoryview(self.upgrade(view[5:-4]))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise ValueError(f"damaged state: it is not of version 1: {error}") from None


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")
