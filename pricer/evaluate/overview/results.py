"""A shop's money over a period, for each product, each category and the whole."""

from collections import defaultdict
from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import Struct

from pricer.catalog import Product
from pricer.demand.evidence import Array
from pricer.engine import turnover
from pricer.engine.appraisal import Appraisal
from pricer.engine.feed import Shelf
from pricer.engine.following import follows_shop
from pricer.engine.standing import Standing
from pricer.engine.state import NEVER, Advice
from pricer.engine.summary import Gain, Summary
from pricer.policies.shelf import nearest

Order = Literal["gain", "loss", "revenue", "margin", "units", "name"]

_MOST_ESTIMATED = 300  # of the products that learn alone, each of which takes a while


class Line(Struct):
    product: str
    category: str | None
    price: float | None
    list_price: float | None
    reason: str
    units: int
    revenue: float
    margin: float
    extra_margin: float | None  # estimated, over its list price


class Total(Struct):
    name: str
    products: int
    units: int
    revenue: float
    margin: float
    gain: Gain


class Results:
    """Every sale counts, learned from or not. The period is whole days."""

    def __init__(self, shop: Standing, since: int = 0, until: int = NEVER) -> None:
        self.shop, self.members = shop, shop.everything()
        self.day = day = self.members[0][0].day
        self.since, self.until = since // day * day, min(-(-until // day) * day, NEVER)
        self.appraisal = Appraisal(self.members)
        packed = [turnover.packed(state) for _, state in self.members]
        self.sales = np.frombuffer(b"".join(packed), turnover.ROW)  # of any period
        sizes = np.fromiter(map(len, packed), int) // turnover.ROW.itemsize
        self.seller = np.arange(len(packed)).repeat(sizes)
        self.in_period = (self.sales["start"] >= self.since) & (self.sales["start"] < self.until)
        self._summaries: dict[str, Summary] = {}

    def sums(self, column: str, chosen: Array) -> Array:
        """By product."""
        return np.bincount(self.seller, self.sales[column] * chosen, len(self.members))

    @cached_property
    def lines(self) -> list[Line]:
        major, now = self.shop.catalog.currency.major, self.shop.now
        extra = self.appraisal.extra_margins(self.since, self.until)
        sums = (self.sums(name, self.in_period).tolist() for name in ("units", "revenue", "cost"))
        lines = []
        for (product, state), units, revenue, cost in zip(self.members, *sums, strict=True):
            shelf = Shelf(state.shelf_price, state.shelf_reason, 0)
            if not state.shelf_reason:  # a `Shop` that only quotes has no shelf
                plan = state.plan.probabilities if state.plan else {}
                usual = max(plan, key=plan.__getitem__, default=product.fallback)
                shelf = Shelf(usual, "policy" if plan else "fallback", 0)
            price, reason, *_ = shelf.within(product, now)
            shown, listed = (each and major(each) for each in (price, product.list_price))
            gained = extra.get(product.name)
            money = round(units), major(revenue), major(revenue - cost), gained and major(gained)
            lines.append(Line(product.name, product.category, shown, listed, reason, *money))
        return lines

    def sorted_lines(self, order: Order, category: str | None = None) -> list[Line]:
        keys = {
            "gain": lambda line: (-(line.extra_margin or 0), -line.margin),
            "loss": lambda line: (line.extra_margin or 0, -line.margin),
            "name": lambda line: line.product,
        }
        chosen = (line for line in self.lines if category in (None, line.category))
        return sorted(chosen, key=keys.get(order, lambda line: -getattr(line, order)))

    @cached_property
    def totals(self) -> tuple[Total, list[Total]]:
        """The shop's, then the categories' from the largest margin down."""
        gains, by_category = self.appraisal.gains(self.since, self.until), defaultdict(list)
        for line in self.lines:
            by_category[line.category].append(line)
        categories = [
            _total(name, lines, gains.categories.get(name, Gain()))
            for name, lines in by_category.items()
            if name
        ]
        whole = _total("The shop", self.lines, gains.shop)
        return whole, sorted(categories, key=lambda total: -total.margin)

    def advice(self, place: int) -> Advice | None:
        """None for a product that learns alone."""
        product, state = self.members[place]
        advice = self.appraisal.advice(product, state)
        return advice if follows_shop(product, state, advice) else None

    def summary(self, place: int) -> Summary:
        product, state = self.members[place]
        if product.name not in self._summaries:
            self._summaries[product.name] = self.appraisal.summarise(product, state)
        return self._summaries[product.name]

    @cached_property
    def estimated_alone(self) -> set[int]:
        """The places of those that learn alone and have sold most."""
        revenue = self.sums("revenue", np.ones(len(self.sales), bool))
        sellers = [at for at in np.argsort(-revenue, kind="stable").tolist() if revenue[at] > 0]
        alone = [at for at in sellers if not (self.advice(at) or self.members[at][0].hold)]
        return set(alone[:_MOST_ESTIMATED])

    def best_price(self, place: int) -> int | None:
        product: Product = self.members[place][0]
        if advice := self.advice(place):
            return nearest(advice.best, product.prices)
        best = self.summary(place).best_price if place in self.estimated_alone else None
        return None if best is None else product.currency.minor(best)


def _total(name: str, lines: list[Line], gain: Gain) -> Total:
    revenue, margin = (sum(getattr(line, key) for line in lines) for key in ("revenue", "margin"))
    units = sum(line.units for line in lines)
    return Total(name, len(lines), units, round(revenue, 6), round(margin, 6), gain)
