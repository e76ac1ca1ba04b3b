"""How much memory an object holds, the kernels' own allocations included."""

import gc
import tracemalloc


def held_by(build):
    """The bytes still allocated once ``build()`` has returned, while its result lives."""
    gc.freeze()  # Only what is made from here on is traced, so only that needs collecting.
    tracemalloc.start()
    try:
        _result = build()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
