from .fifo import Fifo

class Records:
    ids: Fifo
    predictions: Fifo
    entries: Fifo
    def __len__(self) -> int: ...
