"""Every listed product's days, gathered into the arrays that the shop's model takes."""

from functools import cached_property

import numpy as np

from pricer.demand.evidence import Array
from pricer.demand.shop.comparisons import KEPT_DAYS
from pricer.demand.shop.curve import FURTHEST, LEAST_MARGIN, rise
from pricer.demand.shop.days import Days, Members, Sales
from pricer.demand.shop.fit import fit
from pricer.demand.shop.tree import Belief
from pricer.engine import daily
from pricer.engine.late_shelves import as_really_shown
from pricer.engine.listing import Listing
from pricer.engine.priors import Relatives


class ShopSales:
    """Of products with a list price. Money is in minor units."""

    def __init__(self, relatives: Relatives, last: Listing | None = None) -> None:
        given = [product for product, _ in relatives]
        self.listing = listing = last if last and last.is_of(given) else Listing(given)
        self.products, self.states = listing.products, [relatives[at][1] for at in listing.order]
        self.day, list_price = self.products[0].day, listing.list_price

        packed = list(map(daily.packed, self.states))
        rows = np.frombuffer(b"".join(packed), daily.ROW)
        counts = np.fromiter(map(len, packed), int) // daily.ROW.itemsize
        product = np.arange(len(packed)).repeat(counts)
        if (timed := listing.is_timed[product] & (rows["holdout"] != daily.APART)).any():
            moved, owners = as_really_shown(rows[timed], product[timed], list_price)
            rows, product = np.concatenate([rows[~timed], moved]), np.r_[product[~timed], owners]
            order = np.lexsort((rows["start"], product))
            rows, product = rows[order], product[order]
            counts = np.bincount(product, minlength=len(packed))
        # Sales with no views behind them would be seen only on the days that had some.
        if (apart := (rows["holdout"] == daily.APART) | (rows["views"] <= 0)).any():
            rows, product = rows[~apart], product[~apart]
            counts = np.bincount(product, minlength=len(packed))
        self.rows, self.product = rows, product
        self.learns_from = np.array([state.learns_from for state in self.states])
        self.end = int(self.rows["start"].max(initial=0)) + self.day  # of the latest day

        # Coupons leave less of each price, which comes to the same as a higher cost.
        asked = float(rows["units"] @ rows["price"]) + 1e-9
        paid = np.float32(max(1 - rows["discount"].sum() / asked, 0.5))
        self.cost = listing.cost / paid
        # A new cost counts from the first day that has it, so an edit leaves the lift as it was.
        cost, last = self.cost.copy(), rows[counts.cumsum()[counts > 0] - 1]
        same_list = last["list_price"] == list_price[counts > 0]
        cost[counts > 0] = np.where(same_list, last["cost"] / paid, cost[counts > 0])
        margin = np.maximum(1 - cost / list_price, np.float32(LEAST_MARGIN))
        self.members = Members(listing.category, margin, margin * list_price * listing.kept)

    def rises(self, column: str) -> Array:
        ratios = self.rows[column] / self.listing.list_price[self.product]
        return rise(ratios, self.members.margin[self.product])

    def days(self, rises: Array, chosen: Array) -> Days:
        """Of the chosen rows. Any too old to keep apart are one day."""
        chosen = chosen & (self.rows["views"] > 0)
        day = self.rows["start"][chosen] // self.day
        day = (day - day.max(initial=0)).clip(-KEPT_DAYS - 1)
        views, sales = self.rows["views"][chosen], self.rows["sales"][chosen]
        rows = Sales(self.product[chosen], day - day.min(initial=0), rises[chosen], views, sales)
        return Days(rows, self.members)

    @cached_property
    def current(self) -> Array:
        """Which rows still teach."""
        since = np.maximum(self.learns_from, self.end - (KEPT_DAYS + 1) * self.day)
        current: Array = self.rows["start"] >= since[self.product]
        return current

    @cached_property
    def belief(self) -> Belief:
        return self._fit(self.current)

    def belief_at(self, moment: int) -> Belief:
        """From the days before then, resets or no."""
        start = self.rows["start"]
        chosen = (start < moment) & (start >= min(moment, self.end) - (KEPT_DAYS + 1) * self.day)
        return self.belief if (chosen == self.current).all() else self._fit(chosen)

    def _fit(self, chosen: Array) -> Belief:
        rises = self.rises("price")
        return fit(self.days(rises, chosen & (abs(rises) <= FURTHEST)))

    def by_product(self, values: Array) -> Array:
        return np.bincount(self.product, values, len(self.products))
