"""Every metric. The table in docs/metrics.md is checked against this list."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    name: str
    kind: Literal["gauge", "counter", "histogram"]
    labels: tuple[str, ...]
    help: str


_PRODUCT = ("partition", "product", "currency")
_PRICE = (*_PRODUCT, "price")


def _gauge(name: str, labels: tuple[str, ...], help: str) -> Metric:
    return Metric(f"pricer_{name}", "gauge", labels, help)


# Stored totals, in the order of the scoreboard's columns. A refund lowers them, so they are gauges.
TOTALS = (
    _gauge("offers", _PRODUCT, "Offers in the evidence."),
    _gauge("sales", _PRODUCT, "Offers in the evidence that sold."),
    _gauge("revenue", _PRODUCT, "Revenue from those offers, after refunds."),
    _gauge("margin", _PRODUCT, "That revenue less cost."),
    _gauge("open_offers", _PRODUCT, "Offers not yet in the evidence."),
    _gauge("pending_revenue", _PRODUCT, "Revenue from offers not yet in the evidence."),
    _gauge("excluded_revenue", _PRODUCT, "Revenue at prices that the pricer does not learn from."),
    _gauge("best_fixed_revenue", _PRODUCT, "Estimated revenue of the best fixed price."),
    _gauge("best_fixed_revenue_low", _PRODUCT, "The lower end of its 95% interval."),
    _gauge("best_fixed_revenue_high", _PRODUCT, "The upper end of its 95% interval."),
    _gauge("best_fixed_margin", _PRODUCT, "Estimated margin of the best fixed price."),
)
REGRET = _gauge("estimated_regret", _PRODUCT, "The best fixed price's margin less ours.")
BEST_PRICE = _gauge("best_price", _PRODUCT, "The price that the evidence favours.")
OFFERED_PRICE = _gauge("offered_price", _PRODUCT, "The likeliest price in the current plan.")
LIFT = (
    _gauge("lift", _PRODUCT, "How much more priced buyers earn than held-out ones; 0.1 is 10%."),
    _gauge("lift_low", _PRODUCT, "The lower end of its always-valid 95% interval."),
    _gauge("lift_high", _PRODUCT, "The upper end of its always-valid 95% interval."),
)


def _gains(whose: str, labels: tuple[str, ...]) -> tuple[Metric, ...]:
    return tuple(
        _gauge(f"{whose}_{name}{end}", ("currency", *labels, "basis"), help)
        for name, about in (
            ("lift", f"The {whose}'s margin over that of its list prices; 0.1 is 10%."),
            ("extra_margin", "The same, in money."),
        )
        for end, help in (
            ("", about),
            ("_low", "The lower end of its 95% interval."),
            ("_high", "The upper end of its 95% interval."),
        )
    )


SHOP_GAIN, CATEGORY_GAIN = _gains("shop", ()), _gains("category", ("category",))
STOCK = _gauge("stock_units", _PRODUCT, "Units left.")
BY_PRICE = (
    _gauge("price_offers", _PRICE, "Offers in the evidence at this price."),
    _gauge("price_sales", _PRICE, "Sales in the evidence at this price."),
    _gauge("price_demand", _PRICE, "Estimated share of buyers who would pay this price."),
    _gauge("price_demand_low", _PRICE, "The lower end of its 95% interval."),
    _gauge("price_demand_high", _PRICE, "The upper end of its 95% interval."),
    _gauge("price_chance_best", _PRICE, "The chance that this is the best price."),
    _gauge("price_probability", _PRICE, "This price's probability in the current plan."),
)

EVENTS = Metric("pricer_events_total", "counter", ("result",), "Inputs, by what became of them.")
QUOTES = Metric("pricer_quotes_total", "counter", ("reason",), "Quotes, by reason.")
PURCHASES = Metric("pricer_purchases_total", "counter", (), "Purchase reports read.")
DEAD_LETTERS = Metric("pricer_dead_letters_total", "counter", ("reason",), "Events refused.")
QUOTE_LATENCY = Metric(
    "pricer_quote_latency_seconds",
    "histogram",
    (),
    "From a batch's oldest arrival reaching the broker to its quotes being published.",
)
COMMIT_TIME = Metric("pricer_commit_seconds", "histogram", (), "One batch's commit to Redis.")
LAG = _gauge("lag_records", ("partition", "topic"), "Records not yet read.")
SOURCE_EVENTS = Metric(
    "pricer_source_events_total", "counter", ("topic", "result"), "What a source's records held."
)
SOURCE_LAG = _gauge("source_lag_records", ("topic", "source_partition"), "Records not yet read.")
WATERMARK = _gauge(
    "watermark_timestamp_seconds", ("partition",), "All input sent before this time has been read."
)
PARTITIONS = _gauge("partitions", (), "Partitions in all.")
OWNED = _gauge("owned_partitions", (), "Partitions that this worker owns.")
ESTIMATES_DUE = _gauge("estimates_due", (), "Products whose estimate trails their counts.")
CATALOG_REFUSED = _gauge("catalog_refused", (), "1 if it cannot use the catalog applied last.")

ALL = (
    *TOTALS,
    *(REGRET, BEST_PRICE, OFFERED_PRICE, *LIFT, STOCK),
    *(*SHOP_GAIN, *CATEGORY_GAIN),
    *BY_PRICE,
    *(EVENTS, QUOTES, PURCHASES, DEAD_LETTERS, QUOTE_LATENCY, COMMIT_TIME),
    *(LAG, SOURCE_EVENTS, SOURCE_LAG, WATERMARK, PARTITIONS, OWNED, ESTIMATES_DUE, CATALOG_REFUSED),
)
