"""Which hosts are this machine. It loads no ZeroMQ, which the HTTP side does without."""

from contextlib import suppress
from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
