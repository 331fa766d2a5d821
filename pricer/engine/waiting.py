"""Outcomes that overtook their arrivals."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from pricer.engine.receipts import MAX_RECEIPTS, Refused
from pricer.engine.snapshot import Inputs, Waiting
from pricer.events import Envelope

MOST_WAITING_BYTES = 10_000_000  # in a live partition
_IN_A_BACKLOG = 10  # times as many, since their arrivals may yet be re-routed here

_OVERHEAD = 800  # bytes of memory for each, beside its record


class WaitingRoom:
    def __init__(self, inputs: Inputs, queues: dict[int, list[Waiting]], most_bytes: float) -> None:
        self.queues = queues  # by quote key, oldest first
        self._inputs = inputs
        self._touched: dict[int, None] = {}  # in order, as a new owner will find them
        self._most_bytes = most_bytes
        self._room = most_bytes - sum(_size(w.source) for queue in queues.values() for w in queue)

    def add(self, key: int, waiting: Waiting) -> None:
        queue = self.queues.setdefault(key, [])
        if len(queue) >= MAX_RECEIPTS:
            raise Refused("too_many", f"{MAX_RECEIPTS} outcomes already wait for this id")
        queue.append(waiting)
        self._inputs.waiting += 1
        self._room -= _size(waiting.source)
        self._touched[key] = None

    def room_for(self, records: Sequence[Envelope]) -> int:
        """How many of these could all wait."""
        return bisect_right(list(accumulate(map(_size, records))), self._room)

    def take(self, key: int) -> list[Waiting]:
        queue = self.queues.pop(key)
        self._inputs.waiting -= len(queue)
        self._room += sum(_size(waiting.source) for waiting in queue)
        self._touched[key] = None
        return queue

    def take_overdue(self, horizon: int) -> list[Waiting]:
        overdue = [key for key, queue in self.queues.items() if queue[-1].deadline <= horizon]
        return [waiting for key in overdue for waiting in self.take(key)]

    def take_excess(self, shop_watermark: int) -> list[Waiting]:
        """The oldest, so that a flood cannot shut out an outcome whose arrival is on its way."""
        excess: list[Waiting] = []
        for key, queue in list(self.queues.items()) if self._room < 0 else ():
            in_a_backlog = queue[0].read_at > shop_watermark
            if self._room >= ((1 - _IN_A_BACKLOG) * self._most_bytes if in_a_backlog else 0):
                break
            excess += self.take(key)
        return excess

    def changes(self) -> dict[int, list[Waiting]]:
        keys, self._touched = self._touched, {}
        return {key: self.queues.get(key, []) for key in keys}


def _size(record: Envelope) -> int:
    return _OVERHEAD + len(record.key or b"") + len(record.value or b"")
