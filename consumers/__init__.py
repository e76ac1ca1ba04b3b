"""Everything that does I/O: the service, and the clients that write to it and read from it."""

from importlib import import_module
from typing import TYPE_CHECKING

from streameval.values import require

__all__ = ["DeliveryError", "Producer", "Service", "ServiceError", "Subscriber"]

if TYPE_CHECKING:
    from .client.producer import DeliveryError, Producer
    from .client.subscriber import Subscriber
    from .service.service import Service, ServiceError
else:
    _MODULES = {
        "DeliveryError": "client.producer",
        "Producer": "client.producer",
        "Service": "service.service",
        "ServiceError": "service.service",
        "Subscriber": "client.subscriber",
    }

    def __getattr__(name):
        """Import on first use, so that what reads files or writes a page does not load ZeroMQ."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        require(name, "zmq")
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)
