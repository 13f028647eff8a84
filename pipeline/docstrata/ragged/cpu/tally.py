"""Count the arithmetic of the kernels' matrix products, which torch cannot see, for the benchmark."""

import threading


class _Tally(threading.local):
    multiply_adds = 0


tally = _Tally()


def count_products(multiply_adds: int) -> int:
    """Add to this thread's tally, and return the number that was given."""
    tally.multiply_adds += multiply_adds
    return multiply_adds
