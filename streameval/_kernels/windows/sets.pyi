from .count import CountWindow
from .slices import Slices

class WindowSet:
    by_count: list[CountWindow]
    by_time: list[Slices]
