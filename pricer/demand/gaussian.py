"""Normal beliefs about one number for each price."""

from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array


class Gaussian(NamedTuple):
    mean: Array  # (batch, prices)
    covariance: Array  # (batch, prices, prices)

    def surprise(self, precision: Array) -> Array:
        """The inverse covariance of one reading of each price. A precision of 0 is no reading."""
        roots = outer(np.sqrt(precision))
        inverse: Array = roots * np.linalg.inv(self.covariance * roots + np.eye(precision.shape[1]))
        return inverse

    def updated(self, readings: Array, precision: Array) -> "Gaussian":
        gain = self.surprise(precision) @ self.covariance
        shift = ((readings - self.mean)[:, None] @ gain)[:, 0]
        return Gaussian(self.mean + shift, self.covariance - self.covariance @ gain)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(batch, count, prices)"""
        spreads, axes = np.linalg.eigh(self.covariance)
        noise = rng.standard_normal((len(self.mean), count, self.mean.shape[1]))
        draws: Array = self.mean[:, None] + noise * np.sqrt(spreads.clip(0))[:, None] @ axes.mT
        return draws


def outer(rows: Array) -> Array:
    return rows[:, :, None] * rows[:, None, :]
