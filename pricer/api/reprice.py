"""A `Shop` that lives in a file, and hears of each day from the shop's logs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from pricer.api.shop import Shop
from pricer.catalog import Catalog
from pricer.engine.snapshot import Snapshot
from pricer.engine.standing import Standing, calendar_time
from pricer.errors import InputError
from pricer.events import Command
from pricer.logs.trade import KEY, TOTALS
from pricer.times import DAY, rfc3339, wall_clock

REMEMBERED_DAYS = 60  # for which a repeated order is known to be one
_COUNTED = np.dtype([("key", "<u8"), ("time", "<i8"), ("units", "<i8")])
_LONGEST_GAP = 31 * DAY
_NOTES = {
    "new": "Units that no earlier run has seen",
    "returned": "Units returned, booked but not learned from",
    "outside": "Units of products that are not in the catalog, left out",
    "free": "Units with a price of 0, or none that is known, left out",
    "old": f"Units from over {REMEMBERED_DAYS} days ago, which may have been counted, left out",
    "late": "Units for days that were already counted, booked but not learned from",
    "other": "Units at a price that was not on the shelf, booked but not learned from",
}

Report = tuple[str, int, int, int]  # product, price, views, units
Row = tuple[str, int | None, int | None, int, bool]  # product, price, views, units, was_shown


class DailyShop(Shop):
    def _open(self, catalog: Catalog, snapshot: Snapshot) -> None:
        super()._open(catalog, snapshot)
        self._noted, self._length = Counter[str](), next(iter(catalog.products.values())).day
        self.today = snapshot.progress.clock // self._length * self._length
        self._start = 0  # of the day that is being learned

    def standing(self) -> Standing:
        progress = self._engine.progress
        now = calendar_time(progress.clock, wall_clock())
        return Standing(self.catalog, now, self._states(), progress.paused)

    def command(self, commands: Iterable[Command]) -> None:
        for command in commands:
            self._driver.command(command)

    def learn(self, trade: pl.DataFrame, edited: Catalog, when: int | None) -> Iterator[str]:
        """Every day in it is taken to be over. Gives notes on what could not be used."""
        # The days went by under the old catalog, but what was added since may have sold too.
        old = self.catalog
        if edited.products.keys() - old.products.keys() or edited.items.keys() - old.items.keys():
            products, items = edited.products | old.products, edited.items | old.items
            items = {name: item for name, item in items.items() if name not in old.products}
            self.apply(replace(old, products=products, items=items))
        time = pl.col("time")
        # A shop's own day, in a log kept by another clock, straddles a midnight.
        is_one_day = (time.max() - time.min() < self._length) & (time % self._length != 0).any()
        moment = pl.when(is_one_day).then((time.min() + time.max()) // 2).otherwise(time)
        trade = self._uncounted(trade.with_columns(day=moment // self._length))
        days = {*trade["day"].unique(), *([] if when is None else [when // self._length])}
        self._check_dates(sorted(day * self._length for day in days))
        self._book_returns(trade.filter("is_return"))
        trade = trade.filter(~pl.col("is_return"))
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
        now = self._driver.advance_to_quote(max(self.today, self._engine.progress.clock))
        calendar = calendar_time(now, wall_clock())
        for product in self._products.values():
            before, product._state.changed_at = product._state.changed_at, -1
            product._rules.show(now, calendar)
            # The day began at midnight, but the shop hears of its prices now.
            product._state.changed_at = before if product._state.changed_at < 0 else wall_clock()

    def _check_dates(self, days: list[int]) -> None:
        """Time never goes back, so one mistyped year would end all learning."""
        latest = self.today + _LONGEST_GAP if self.today else wall_clock() + 366 * DAY
        for day in days:
            if day > max(latest, wall_clock() + DAY):
                raise InputError(f"A log has a row dated {rfc3339(day)[:10]}. Correct it.")
            latest = max(day, self.today) + _LONGEST_GAP

    def _uncounted(self, trade: pl.DataFrame) -> pl.DataFrame:
        """Less the units that an earlier run counted."""
        driver, first = self._driver, self.today - REMEMBERED_DAYS * self._length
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
        counts_views = any(row[2] is not None for row in rows)
        (sold, shown), self._start = self._by_product(rows), start
        if start < self.today:
            for name, own in sold.items():
                for price, (_, units) in own.items():
                    self._book(name, price, units, "late")
            return
        reports: list[Report] = []
        elsewhere: list[Report] = []
        for name, own in sold.items():
            on_shelf = shown[name] or {self._products[name]._state.shelf_price}
            for price, (views, units) in own.items():
                (reports if price in on_shelf else elsewhere).append((name, price, views, units))
        for name, price, _, units in elsewhere:
            self._book(name, price, units, "other")
        for name, own in sold.items():
            price, (views, units) = max(own.items(), key=lambda item: item[1])
            self._products[name]._join.compare_with_shelf(price, max(views, units, 0))
        # Then the storefront was not showing our prices, and their silence means nothing.
        if ignored := sum(row[3] for row in elsewhere) > sum(row[3] for row in reports) + 5:
            for name, price, _, units in (row for row in reports if not shown[row[0]]):
                self._book(name, price, units, "other")
            reports = [row for row in reports if shown[row[0]]]
        for _, state in self._all():
            if state.reported_at != start - 1:  # a day with no log is not a day with no sales
                state.reported_at = start
        self.today = start + self._length
        if reports or not ignored:
            self._report(reports, counts_views)

    def _report(self, reports: list[Report], counts_views: bool) -> None:
        names, prices, views, units = zip(*reports, strict=True) if reports else [()] * 4
        self.observe(
            names,
            np.array(prices) / self.catalog.currency.scale,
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
            product = self._products.get(self.catalog.items.get(name, name))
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

    def _book_returns(self, returns: pl.DataFrame) -> None:
        """Nothing says which sale each undoes, so the evidence stays as it was."""
        for day, name, stated, units in returns.select("day", "product", "price", "units").rows():
            if product := self._products.get(self.catalog.items.get(name, name)):
                price = product._state.shelf_price or 0 if stated is None else stated
                product._join.book(price, -units, day * self._length)
                self._noted["returned"] += units

    def _book(self, name: str, price: int, units: int, kind: str) -> None:
        self._products[name]._join.book(price, units, self._start)
        self._noted[kind] += units
