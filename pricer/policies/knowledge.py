"""What a test of a price could teach: the knowledge gradient."""

from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array, Evidence
from pricer.demand.gaussian import Gaussian, outer
from pricer.demand.orders import order_sizes

# A test's surprise in standard deviations, with heavier tails than a normal one has.
_SURPRISES = np.array([0.45, 1.3, 2.4, 4.2, -0.45, -1.3, -2.4, -4.2], np.float32)
_CHANCES = (1 + _SURPRISES**2 / 20) ** -10.5 * np.array([0.87, 0.97, 1.45, 2.2] * 2)
_CHANCES /= _CHANCES.sum()


class Outlook(NamedTuple):
    """Each is by row and price."""

    units: Gaussian  # sold for each offer
    noise: Array  # the variance of one offer's units, if orders were all of the mean size
    size: Array  # units in a sale

    @classmethod
    def of(cls, evidence: Evidence, demand: Gaussian) -> "Outlook":
        share, covariance = demand
        noise, size = share * (1 - share) + 1e-6, np.ones_like(share)
        if orders := order_sizes(evidence):
            size = orders.size.mean
            noise = noise * size**2
            # However sizes scatter, a test shows who buys. It only shows less about the sizes.
            clarity = np.sqrt(noise / (noise + share * orders.variance))
            covariance = covariance * outer(size) + orders.size.covariance * outer(share * clarity)
        units = Gaussian(share * size, covariance)
        if evidence.pending.any():
            # Their outcomes are on the way, so what they will teach need not be bought again.
            units = units.updated(units.mean, evidence.pending / noise)
        return cls(units, noise, size)

    def after(self, price: Array, offers: Array) -> "Outlook":
        """As if each row had just tested one price, and been told nothing surprising."""
        rows, covariance = np.arange(len(price)), self.units.covariance
        told = covariance[rows, price]
        spread = told[rows, price] + self.noise[rows, price] / offers
        return self._replace(
            units=Gaussian(self.units.mean, covariance - outer(told) / spread[:, None, None])
        )

    def test_profits(self, margins: Array, sizes: Array, to_come: Array) -> Array:
        """What each test would gain later less what it costs now: (rows, sizes, prices).

        `margins` is (rows, prices), `sizes` is (rows, sizes) and `to_come` is (rows,).
        """
        rewards = self.units.mean * margins
        shortfall = rewards.max(axis=1, keepdims=True) - rewards
        variance = abs(self.units.covariance.diagonal(axis1=1, axis2=2))
        spread = np.sqrt(variance[:, None] + self.noise[:, None] / sizes[:, :, None])
        pulls = (self.units.covariance * margins[:, :, None]).transpose(1, 0, 2)
        moves = pulls.astype(np.float32, order="C")[:, :, None] / spread.astype(np.float32)
        after = np.multiply.outer(_SURPRISES, moves)
        after -= shortfall.T.astype(np.float32)[:, :, None, None]
        gain = (_CHANCES @ after.max(axis=1).reshape(len(_CHANCES), -1)).reshape(spread.shape)
        profits: Array = to_come[:, None, None] * gain - sizes[:, :, None] * shortfall[:, None]
        return profits
