"""Counts over time. A period ends where a plan does, so its prices were offered side by side."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

MOST_PERIODS = 64


def long_enough(first: int, end: int) -> bool:
    """Whether the offers with these numbers make a period of their own."""
    return end - first >= max(32, 2 * isqrt(end))


def least_missed(ends: Sequence[int]) -> int:
    """Which period to merge into the next. The newest and the first keep their detail."""
    edges = np.array([0, *ends], float)
    remoteness = np.minimum(edges[2:], edges[-1] - edges[:-2])
    return int(((edges[2:] - edges[:-2]) / remoteness).argmin())
