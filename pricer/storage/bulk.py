"""Keeps a large catalog from holding up quotes, in Redis and in the process that reads it."""

import time
import zlib
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_TURN_SECONDS = 0.001
_MOST_PLAIN_BYTES = 1 << 20


def deflated(document: bytes) -> bytes:
    """Redis commits nothing while a script handles a value. A small one stays readable."""
    return zlib.compress(document) if len(document) > _MOST_PLAIN_BYTES else document


def inflated(stored: bytes) -> bytes:
    return zlib.decompress(stored) if stored.startswith(b"\x78\x9c") else stored


def paced(items: Iterable[T]) -> Iterator[T]:
    """Rests for as long as the items took.

    The loop lets go of the GIL hundreds of times for one batch, and a thread that never rests
    makes it wait to get it back each time.
    """
    began = time.thread_time()
    for item in items:
        yield item
        if (worked := time.thread_time() - began) > _TURN_SECONDS:
            time.sleep(worked)
            began = time.thread_time()
