"""The simulator's books: offers wait in order until they are heard, as they do in the engine."""

from collections import deque
from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array, Evidence, Periods
from pricer.demand.periods import MOST_PERIODS, least_missed, long_enough


class _Offers(NamedTuple):
    """Each is (buyers, runs). A cell is an index into the flattened evidence."""

    cells: Array
    quoted: Array  # false once a run has sold out
    sold: Array
    probabilities: Array


class Feedback:
    def __init__(self, prices: Array, cost: float, runs: int, times: Array) -> None:
        nothing = np.zeros((runs, len(prices)))
        self.evidence = Evidence.of_counts(prices, nothing, nothing, cost)
        offers, sales = np.zeros((2, runs, 1, len(prices)))
        self._periods = Periods(offers, sales, np.full(2, float(times[0])))
        self._times, self._heard = times, 0
        self._first_cells = np.arange(0, nothing.size, len(prices))
        self._unheard: deque[_Offers] = deque()
        self._cuts = [0]  # where periods end, in offers; the later ones are not heard yet
        self._closed = 0
        self.evidence.periods = self._periods

    def start_plan(self, served: int) -> None:
        self.evidence.now = self._periods.edges[-1] = float(self._times[served])
        if long_enough(self._cuts[-1], served):
            self._cuts.append(served)

    def offer(self, picks: Array, quoted: Array, sold: Array, shares: Array) -> Array:
        """Returns the sales by run and price."""
        cells = picks + self._first_cells
        self._unheard.append(_Offers(cells, quoted, sold, shares.take(cells)))
        self.evidence.pending += self._tally(cells, quoted)
        return self._tally(cells, sold)

    def hear_up_to(self, buyer: int) -> None:
        while self._heard < buyer:
            if self._cuts[self._closed + 1 :][:1] == [self._heard]:
                self._close_period()
            oldest, wanted = self._unheard.popleft(), buyer - self._heard
            if len(oldest.cells) > wanted:
                self._unheard.appendleft(_Offers(*(column[wanted:] for column in oldest)))
                oldest = _Offers(*(column[:wanted] for column in oldest))
            self._learn(*oldest)
            self._heard += len(oldest.cells)

    def _learn(self, cells: Array, quoted: Array, sold: Array, probabilities: Array) -> None:
        evidence, offers, sales = (
            self.evidence,
            self._tally(cells, quoted),
            self._tally(cells, sold),
        )
        evidence.pending -= offers
        evidence.add(offers, sales)
        evidence.weighted += self._tally(cells, sold / probabilities) * evidence.margins
        self._periods.offers[:, -1] += offers
        self._periods.sales[:, -1] += sales

    def _close_period(self) -> None:
        self._closed += 1
        counts = np.stack(self._periods[:2])
        edges = np.insert(self._periods.edges, -1, self._times[self._heard])
        if self._closed > MOST_PERIODS:
            gone = least_missed(self._cuts[1 : self._closed + 1])
            counts[:, :, gone + 1] += counts[:, :, gone]
            counts, edges = np.delete(counts, gone, axis=2), np.delete(edges, gone + 1)
            del self._cuts[gone + 1]
            self._closed -= 1
        offers, sales = np.pad(counts, [(0, 0), (0, 0), (0, 1), (0, 0)])
        self._periods = self.evidence.periods = Periods(offers, sales, edges)

    def _tally(self, cells: Array, weights: Array) -> Array:
        like = self.evidence.offers
        return np.bincount(cells.ravel(), weights.ravel(), like.size).reshape(like.shape)
