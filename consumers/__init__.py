"""Everything that does I/O: the service, and the clients that write to it and read from it."""

from .producer import DeliveryError, Producer
from .service import Service, ServiceError
from .subscriber import Subscriber

__all__ = ["DeliveryError", "Producer", "Service", "ServiceError", "Subscriber"]
