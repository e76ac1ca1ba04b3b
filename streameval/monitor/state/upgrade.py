"""Brings a checkpoint from format version 1 to the current one."""

from collections.abc import Iterator, Mapping
from functools import partial

import msgspec

from streameval._kernels.input.classes import canonical
from streameval.accumulators import codec
from streameval.accumulators.upgrade import declared_again, from_version_1, respellings
from streameval.monitor.state.format import VERSION, Head, Parts, decode, part, version_of


def upgraded(parts: Parts) -> Parts:
    """The same parts if they are current."""
    return _FromVersion1(parts) if version_of(parts) == 1 else parts


class _FromVersion1(Mapping[str, bytes]):
    """Upgrades each part as it is asked for, so that a large state is never in memory twice."""

    def __init__(self, parts: Parts) -> None:
        head = decode(part(parts, "head"), Head)
        names, arguments = respellings(head.classes or ()), head.arguments
        head.version = VERSION
        head.classes = head.classes and [names.get(label, label) for label in head.classes]
        arguments.classes = declared_again(arguments.classes)
        if isinstance(label := arguments.default_label, str):
            arguments.default_label = names.get(label, canonical(label))
        self._parts = parts
        self._head = msgspec.msgpack.encode(head)
        self._envelope = codec.ENVELOPE._replace(upgrade=partial(from_version_1, names=names))

    def __getitem__(self, key: str) -> bytes:
        if key == "head":
            return self._head
        data = self._parts[key]
        if "/step/" in key or key.endswith(("/all", "/champion", "/challenger")):
            return self._envelope.seal(bytes(self._envelope.open(data)))
        return data

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)
