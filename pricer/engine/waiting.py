"""Outcomes that overtook their arrivals."""

from pricer.engine.receipts import MAX_RECEIPTS, Refused
from pricer.engine.state import Inputs, Waiting


class WaitingRoom:
    def __init__(self, inputs: Inputs, queues: dict[int, list[Waiting]]) -> None:
        self.queues = queues  # by quote key
        self._inputs = inputs
        self._touched: set[int] = set()

    def add(self, key: int, waiting: Waiting) -> None:
        queue = self.queues.setdefault(key, [])
        if len(queue) >= MAX_RECEIPTS:
            raise Refused("too_many", f"{MAX_RECEIPTS} outcomes already wait for this id")
        queue.append(waiting)
        self._inputs.waiting += 1
        self._touched.add(key)

    def take(self, key: int) -> list[Waiting]:
        queue = self.queues.pop(key)
        self._inputs.waiting -= len(queue)
        self._touched.add(key)
        return queue

    def take_overdue(self, horizon: int) -> list[Waiting]:
        overdue = [key for key, queue in self.queues.items() if queue[-1].deadline <= horizon]
        return [waiting for key in overdue for waiting in self.take(key)]

    def changes(self) -> dict[int, list[Waiting]]:
        keys, self._touched = self._touched, set()
        return {key: self.queues.get(key, []) for key in keys}
