"""Sparing a short command most of the garbage collector's work."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 200_000  # between two collections; Python's own number is 700 or 2,000


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Collect garbage seldom, and not at all as the process ends.

    Importing pandas makes many objects and no garbage. Searching them again and again, and once
    more at exit, takes a third of a short command's time.
    """
    usual = gc.get_threshold()
    gc.set_threshold(_NEW_OBJECTS)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
