"""The buyers of a whole shop. None of their demand curves has the shape that the model assumes."""

from dataclasses import dataclass

import numpy as np

from pricer.demand.evidence import Array

_WEEK = np.array([1.02, 0.98, 0.95, 0.93, 0.9, 1.04, 1.18])
_DROPS = 6  # small cliffs in each curve
_PATIENCE = 0.85  # the share of waiting buyers who are still waiting a day later


@dataclass(frozen=True)
class Trade:
    """The three mistakes are logarithms of true elasticity over what would make the list best."""

    views: float = 20_000  # a day, in all
    conversion: float = 0.02
    shop_mistake: float = 0.2  # the same for all; its sign is drawn
    category_mistake: float = 0.28  # a standard deviation
    own_mistake: float = 0.28  # likewise
    diversion: float = 0.2  # the share of a product's lost sales that its category wins
    waiting: float = 0  # the share of buyers put off by a price who look again on later days


class Buyers:
    """Prices are (products, choices). The same seed gives the same days, whatever is charged."""

    def __init__(
        self, listed: Array, cost: Array, category: Array, trade: Trade, seed: int
    ) -> None:
        rng, count, groups = np.random.default_rng([seed, 7]), len(listed), category.max() + 1
        self.listed, self.cost, self.category, self._trade = listed, cost, category, trade
        popularity = rng.lognormal(0, 1.5, count)
        self._views = trade.views * popularity / popularity.sum()
        keenness = rng.lognormal(-0.18, 0.6, count)
        self._conversion = np.minimum(trade.conversion * keenness, 0.5)
        is_alone = np.bincount(category)[category] == 1
        self._diversion = trade.diversion * rng.uniform(0.6, 1.4, groups)[category] * ~is_alone
        mistake = trade.shop_mistake * rng.choice([-1, 1]) + rng.normal(0, trade.own_mistake, count)
        mistake += rng.normal(0, trade.category_mistake, groups)[category]
        breaks_even = listed / (listed - cost) / (1 - self._diversion)
        self._elasticity = (breaks_even * np.exp(mistake))[:, None]
        self._bend = rng.triangular(0.05, 1, 2.6, (count, 1))
        self._drop_at = rng.uniform(-0.3, 0.3, (_DROPS, count, 1))
        self._drop = rng.exponential(0.03, (_DROPS, count, 1))
        self._days, self._day = np.random.default_rng([seed, 8]), 0
        self._mood, self._trend = 0.0, np.zeros(count)
        self._waiting: list[tuple[Array, Array]] = []  # buyers for each unit of demand, and at what

    def next_day(self) -> tuple[Array, Array]:
        """Each product's views, and its conversion at the list price."""
        rng, count, self._day = self._days, len(self.listed), self._day + 1
        by_category = rng.normal(0, 1, (2, self.category.max() + 1))[:, self.category]
        self._mood = 0.75 * self._mood + rng.normal(0, 0.07)
        self._trend = self._trend + 0.015 * by_category[0] + rng.normal(0, 0.028, count)
        today = self._mood + self._trend + 0.04 * by_category[1] + rng.normal(0, 0.14, count)
        visits = self._views * _WEEK[self._day % 7] * rng.gamma(20, 1 / 20, count)
        return rng.poisson(visits), self._conversion * np.exp(today)

    def demand(self, prices: Array, shares: Array) -> Array:
        """Against that at the list prices, when each price is shown to this share of the views."""
        own = self._alone(prices)
        weight = self._views * self._conversion * (self.listed - self.cost)
        totals = [np.bincount(self.category, weight * each) for each in ((own * shares).sum(1), 1)]
        appeal = (totals[0] / totals[1])[self.category]
        demand: Array = own * (appeal**-self._diversion)[:, None]
        return demand

    def returning(self, prices: Array, plain_sales: Array) -> Array:
        """Those put off on earlier days who will buy at today's shelf prices."""
        today, back = self._alone(prices[:, None])[:, 0], np.zeros(len(prices))
        if self._trade.waiting:
            back += sum(many * (today - seen).clip(0) for many, seen in self._waiting)
            still = [(many * _PATIENCE, np.maximum(seen, today)) for many, seen in self._waiting]
            self._waiting = [*still[-14:], (self._trade.waiting * plain_sales, today)]
        return back

    def best(self, ladders: Array) -> Array:
        """The best fixed prices, found by turns."""
        rows, chosen = np.arange(len(ladders)), self.listed
        own, weight = self._alone(ladders), self._views * self._conversion
        for _ in range(12):
            sold = weight * self._alone(chosen[:, None])[:, 0]
            now, plain = (
                np.bincount(self.category, sold * (each - self.cost))
                for each in (chosen, self.listed)
            )
            won_back = self._diversion * (now / plain)[self.category] * (self.listed - self.cost)
            net = ladders - (self.cost + won_back)[:, None]
            chosen = ladders[rows, (own * net).argmax(axis=1)]
        return chosen

    def _alone(self, prices: Array) -> Array:
        x = np.log(prices / self.listed[:, None])
        smooth = self._elasticity * np.expm1(self._bend * x) / self._bend
        drops = (self._drop * ((x > self._drop_at) * 1.0 - (self._drop_at < 0))).sum(axis=0)
        between = _DROPS * 0.03 / 0.6 * x.clip(-0.3, 0.3)  # so that drops add no slope on average
        demand: Array = np.exp(between - smooth - drops)
        return demand
