"""Pauses Python's cycle collector while a graph is in memory.

A graph is many objects without a cycle. Scanning them again and again as they pile up takes a
third of a large run, and more than that the larger it is.
"""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_pausing = threading.Lock()


@contextmanager
def collector_paused() -> Iterator[None]:
    """One caller at a time pauses it, so calls that overlap cannot keep it off for good."""
    if not gc.isenabled() or not _pausing.acquire(blocking=False):
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
        _pausing.release()
