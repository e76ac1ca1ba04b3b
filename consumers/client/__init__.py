"""`Producer` and `Subscriber`."""
