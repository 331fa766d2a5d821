"""A `Shop` that lives in a file, and hears of each day from the shop's logs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from pricer.api.shop import Shop
from pricer.catalog import Catalog
from pricer.errors import InputError
from pricer.logs.trade import KEY, TOTALS
from pricer.times import DAY, rfc3339, wall_clock

REMEMBERED_DAYS = 60  # for which a repeated order is known to be one
_COUNTED = np.dtype([("key", "<u8"), ("time", "<i8"), ("units", "<i8")])
_LONGEST_GAP = 31 * DAY
_NOTES = {
    "new": "Units that no earlier run has seen",
    "outside": "Units of products that are not in the catalog, left out",
    "free": "Units with a price of 0, or none that is known, left out",
    "old": f"Units from over {REMEMBERED_DAYS} days ago, which may have been counted, left out",
    "late": "Units for days that were already counted, booked but not learned from",
    "other": "Units at a price that was not on the shelf, booked but not learned from",
}

Report = tuple[str, int, int, int]  # product, price, views, units
Row = tuple[str, int | None, int | None, int, bool]  # product, price, views, units, was_shown


class Days:
    def __init__(self, shop: Shop) -> None:
        self._shop, self._noted = shop, Counter[str]()
        self._length = next(iter(shop.catalog.products.values())).day
        self.today = shop._engine.progress.clock // self._length * self._length

    def learn(self, trade: pl.DataFrame, edited: Catalog, when: int | None) -> Iterator[str]:
        """Every day in it is taken to be over. Gives notes on what could not be used."""
        # The days went by under the old catalog, but what was added since may have sold too.
        old = self._shop.catalog
        if edited.products.keys() - old.products.keys() or edited.items.keys() - old.items.keys():
            products, items = edited.products | old.products, edited.items | old.items
            items = {name: item for name, item in items.items() if name not in old.products}
            self._shop.apply(replace(old, products=products, items=items))
        time = pl.col("time")
        # A shop's own day, in a log kept by another clock, straddles a midnight.
        is_one_day = (time.max() - time.min() < self._length) & (time % self._length != 0).any()
        moment = pl.when(is_one_day).then((time.min() + time.max()) // 2).otherwise(time)
        trade = self._uncounted(trade.with_columns(day=moment // self._length))
        days = {*trade["day"].unique(), *([] if when is None else [when // self._length])}
        self._check_dates(sorted(day * self._length for day in days))
        self._noted["new"] = int(trade["units"].sum())
        totals = trade.group_by("day", "product", "price", maintain_order=True).agg(
            *TOTALS, pl.col("was_shown").any()
        )
        by_day = totals.partition_by("day", as_dict=True, include_key=False)
        for day in range(min(days, default=0), max(days, default=-1) + 1):
            if (day,) in by_day:
                self._learn(day * self._length, by_day[day,].rows())
            elif totals["views"].is_null().all():  # a small shop has days with no orders
                self._learn(day * self._length, [])
        return (f"{_NOTES[kind]}: {units:,}." for kind, units in self._noted.items() if units)

    def publish(self) -> None:
        states = [state for _, state in self._shop._all()]
        before = [state.changed_at for state in states]
        for state in states:
            state.changed_at = -1
        self._shop.prices(ts=max(self.today, self._shop._engine.progress.clock))
        for state, changed_at in zip(states, before, strict=True):
            # The day began at midnight, but the shop hears of its prices now.
            state.changed_at = changed_at if state.changed_at < 0 else wall_clock()

    def _check_dates(self, days: list[int]) -> None:
        """Time never goes back, so one mistyped year would end all learning."""
        latest = self.today + _LONGEST_GAP if self.today else wall_clock() + 366 * DAY
        for day in days:
            if day > max(latest, wall_clock() + DAY):
                raise InputError(f"A log has a row dated {rfc3339(day)[:10]}. Correct it.")
            latest = max(day, self.today) + _LONGEST_GAP

    def _uncounted(self, trade: pl.DataFrame) -> pl.DataFrame:
        """Less the units that an earlier run counted."""
        driver, first = self._shop._driver, self.today - REMEMBERED_DAYS * self._length
        self._noted["old"] = int(trade.filter(pl.col("time") < first)["units"].sum())
        trade = trade.filter(pl.col("time") >= first)
        stored = np.frombuffer(driver.counted, _COUNTED)
        counted = {key: (time, units) for key, time, units in stored.tolist() if time >= first}
        units = trade["units"].to_numpy().copy()
        sold = np.flatnonzero(units)
        for at, row in zip(sold.tolist(), trade[sold].select(KEY).iter_rows(), strict=True):
            key = xxh3_64_intdigest(repr(row).encode())
            before = counted.get(key, (0, 0))[1]
            counted[key] = row[0], max(before, units[at])
            units[at] = max(units[at] - before, 0)
        driver.counted = np.array(
            [(key, *rest) for key, rest in counted.items()], _COUNTED
        ).tobytes()
        return trade.with_columns(units=units)

    def _learn(self, start: int, rows: list[Row]) -> None:
        shop, counts_views = self._shop, any(row[2] is not None for row in rows)
        sold, shown = self._by_product(rows)
        if start < self.today:
            for name, own in sold.items():
                for price, (_, units) in own.items():
                    self._book(name, price, units, "late")
            return
        reports: list[Report] = []
        elsewhere: list[Report] = []
        for name, own in sold.items():
            on_shelf = shown[name] or {shop._products[name]._state.shelf_price}
            for price, (views, units) in own.items():
                (reports if price in on_shelf else elsewhere).append((name, price, views, units))
        for name, price, _, units in elsewhere:
            self._book(name, price, units, "other")
        # Then the storefront was not showing our prices, and their silence means nothing.
        if ignored := sum(row[3] for row in elsewhere) > sum(row[3] for row in reports) + 5:
            for name, price, _, units in (row for row in reports if not shown[row[0]]):
                self._book(name, price, units, "other")
            reports = [row for row in reports if shown[row[0]]]
        for _, state in shop._all():
            if state.reported_at != start - 1:  # a day with no log is not a day with no sales
                state.reported_at = start
        self.today = start + self._length
        if reports or not ignored:
            self._observe(reports, counts_views)

    def _observe(self, reports: list[Report], counts_views: bool) -> None:
        names, prices, views, units = zip(*reports, strict=True) if reports else [()] * 4
        self._shop.observe(
            names,
            np.array(prices) / self._shop.catalog.currency.scale,
            sales=units,
            views=views if counts_views else None,
            ts=self.today - 1,
        )

    def _by_product(
        self, rows: list[Row]
    ) -> tuple[dict[str, dict[int, list[int]]], dict[str, set[int | None]]]:
        """Views and units by price, and the prices that the logs say were shown."""
        sold: defaultdict[str, dict[int, list[int]]] = defaultdict(dict)
        shown: defaultdict[str, set[int | None]] = defaultdict(set)
        for name, stated, views, units, was_shown in rows:
            product = self._shop._products.get(self._shop.catalog.items.get(name, name))
            price = product and (product._state.shelf_price if stated is None else stated)
            if not (product and price):
                self._noted["free" if product else "outside"] += units
                continue
            counts = sold[product._name].setdefault(price, [0, 0])
            counts[0] += views or 0
            counts[1] += units
            if was_shown and stated:
                shown[product._name].add(price)
        return sold, shown

    def _book(self, name: str, price: int, units: int, kind: str) -> None:
        self._shop._products[name]._join.book(price, units)
        self._noted[kind] += units
