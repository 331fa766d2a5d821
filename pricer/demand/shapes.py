"""The prior: a bank of demand shapes whose best price is probably inside the listed range.

Everything here works in the logarithm of the margin. docs/auto.md gives the reasoning.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array

SHAPES = 8192

_TWO_SEGMENTS = 0.38  # shares of the bank
_CLIFFS = 0.27
_ROUGH = 0.3
_PEAK_OUTSIDE = 0.17
_DROPS = 8
_WIDEST = np.log(5)  # the peak is not expected further below the top price than this
_NARROWEST = 0.01
_SPAN_STEP, _GRID = 0.12, 40  # lists within 6% in span share a grid, of so many steps
_LIST_ERROR = 0.1  # how near to the best a trustworthy list price is
_SPANS, _TRUSTS = (0.35, 0.8), (0.75, 0.2)  # a wide list says that the seller is unsure
_FLOOR = 1e-5  # one freak sale must not rule a shape out


class Bank(NamedTuple):
    """Each shape's share of interested buyers who would pay each price: (prices, shapes)."""

    shares: Array
    log_shares: Array


class _Library(NamedTuple):
    """Shapes before they meet a price list. The last axis is the shape."""

    steepness: Array  # of each of two segments
    thinness: Array  # of each segment's upper tail
    second_share: Array
    second_offset: Array
    drop_sizes: Array
    drop_places: Array

    def log_shares(self, places: Array) -> Array:
        def segment(index: int, at: Array) -> Array:
            """A Burr curve, which runs from log-logistic to Weibull as its tail thins."""
            rise = np.exp(np.minimum(self.steepness[index] * at, 60))
            shares: Array = np.exp(-self.thinness[index] * np.log(1 + rise / self.thinness[index]))
            return shares

        first, second = segment(0, places), segment(1, places - self.second_offset)
        logs: Array = np.log(first + self.second_share * (second - first) + _FLOOR)
        for size, place in zip(self.drop_sizes, self.drop_places, strict=True):
            logs -= size * (places > place)
        return logs


def bank_for(margins: Array, tried: Array) -> Bank:
    """At the prices that have been tried, which for most products are few."""
    width, steps = _on_grid(_packed_places(margins))
    return _bank(width, steps[tried].tobytes())


def shares_of(shapes: Array, margins: Array) -> Array:
    """These shapes at every price, which is the last axis."""
    width, steps = _on_grid(_packed_places(margins))
    lines = np.array([_grid_line(width, int(step)).take(shapes, 1) for step in steps.tolist()])
    at, slope = lines.transpose(1, 2, 3, 0)
    shares: Array = np.exp(at + slope * (steps % 1), order="C")
    return shares


def leaning_to(list_price: float, prices: Array, margins: Array) -> Array:
    """The logarithm of each shape's weight, given that someone chose this price as the best.

    weight = trust · near / mean(near) + 1 - trust, where near is a normal curve in the logarithm
    of the shape's best price over the listed price nearest to the list price.
    """
    away = np.log(prices / list_price)
    away -= away[abs(away).argmin()]
    peaks, shares = _peaks(_packed_places(margins))
    near = np.exp(-0.5 * (away / _LIST_ERROR) ** 2)
    trust = np.interp(away[-1] - away[0], _SPANS, _TRUSTS)
    weights = trust * near / (near @ shares + 1 / SHAPES) + 1 - trust
    logs: Array = np.log(weights, dtype=np.float32).take(peaks)
    return logs


def _packed_places(margins: Array) -> bytes:
    # Rounded, so that price lists of the same proportions share a bank.
    places: Array = np.log(np.maximum(margins / margins[-1], 1e-3)).round(3)
    return places.astype(np.float32).tobytes()


@lru_cache(maxsize=64)
def _peaks(packed_places: bytes) -> tuple[Array, Array]:
    """The index of each shape's best price, and the share of the shapes that peak at each price."""
    places = np.frombuffer(packed_places, np.float32)
    width, steps = _on_grid(packed_places)
    peaks = (_bank(width, steps.tobytes()).log_shares + places[:, None]).argmax(axis=0)
    return peaks, np.bincount(peaks, minlength=len(places)) / SHAPES


@lru_cache(maxsize=64)
def _on_grid(packed_places: bytes) -> tuple[int, Array]:
    """Which grid suits a list, and how many of its steps each price is below the top."""
    places = np.frombuffer(packed_places, np.float32)
    width = round(np.log(np.clip(-places[0], _NARROWEST, _WIDEST) / _WIDEST) / _SPAN_STEP)
    return width, -places * np.float32(_GRID / _span(width))


@lru_cache(maxsize=64)
def _bank(width: int, packed_steps: bytes) -> Bank:
    """Read off a grid, since working the shapes out for each list costs more than its plans."""
    steps = np.frombuffer(packed_steps, np.float32)
    logs = np.empty((len(steps), SHAPES), np.float32)
    for row, step in zip(logs, steps.tolist(), strict=True):
        at, slope = _grid_line(width, int(step))
        np.add(np.multiply(slope, np.float32(step % 1), out=row), at, out=row)
    return Bank(np.exp(logs), logs)


def _span(width: int) -> float:
    return float(_WIDEST * np.exp(width * _SPAN_STEP))


@lru_cache(maxsize=1024)
def _grid_line(width: int, step: int) -> Array:
    """Each shape so many steps below the top price, and its change over the next step."""
    (library, peaks, peak_positions), span = _library(), np.float32(_span(width))
    places = np.array([[-step], [-step - 1]], np.float32) * span / _GRID
    at, below = library.log_shares(places + span * (1 - peak_positions) + peaks)
    return np.array([at, below - at])


@cache
def _library() -> tuple[_Library, Array, Array]:
    """Also where each shape peaks, and where that falls in a list: 0 is its bottom, 1 its top."""
    rng, pair = np.random.default_rng(5), (2, SHAPES)
    two = rng.random(SHAPES) < _TWO_SEGMENTS
    kind = rng.random(SHAPES)
    chances = np.array([1, 0.5, 0.3, *[0] * (_DROPS - 3)])[:, None]
    cliffs = (rng.random((_DROPS, SHAPES)) < chances) * rng.uniform(0.08, 0.6, (_DROPS, SHAPES))
    ripples = rng.exponential(0.06, (_DROPS, SHAPES))
    second_offset = rng.uniform(0.4, 1.3, SHAPES)
    fields = (
        np.where(
            two,
            rng.lognormal(np.log(7), 0.45, pair),
            np.maximum(rng.lognormal(np.log(2.75), 0.5, pair), 1),
        ),
        np.exp(np.where(two, rng.uniform(0, 2, pair), rng.uniform(0.4, 3, pair))),
        two * rng.uniform(0.12, 0.65, SHAPES),
        second_offset,
        np.where(kind < _CLIFFS, cliffs, ripples * (kind > 1 - _ROUGH)),
        rng.normal(-0.15, 0.45, (_DROPS, SHAPES)) + two * second_offset * rng.random(SHAPES),
    )
    library = _Library(*(field.astype(np.float32) for field in fields))
    grid = np.linspace(-1.5, 1.5, 151, dtype=np.float32)[:, None]
    peaks = grid[(library.log_shares(grid) + grid).argmax(axis=0), 0] + np.float32(0.01)
    positions = np.where(
        rng.random(SHAPES) < _PEAK_OUTSIDE,
        rng.uniform(-0.5, 1.7, SHAPES),
        rng.uniform(0.03, 0.97, SHAPES),
    )
    return library, peaks, positions.astype(np.float32)
