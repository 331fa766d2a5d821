"""Raw events, joined by the engine itself."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import DecodeError, convert, json

from pricer.catalog import USUAL_PRODUCT, Catalog, Product
from pricer.engine.keys import quote_key
from pricer.engine.recorded import Log
from pricer.engine.step import Batch, Engine
from pricer.errors import InputError
from pricer.events import Arrival, Outcome, Quote, Reason, Record
from pricer.logs.files import LINE, lines_of
from pricer.logs.model import UNNAMED, Offers, ProductLog
from pricer.money import Currency
from pricer.times import instant

VIEWS = (
    "view",
    "viewed",
    "impression",
    "page_view",
    "pageview",
    "product_view",
    "view_item",
    "visit",
)
PURCHASES = ("purchase", "purchased", "bought", "buy", "order", "sale", "transaction")


def stand_in(name: str, currency: Currency, catalog: Catalog | None) -> Product:
    """The catalog's product, or one with the default rules."""
    if catalog and name in catalog.products:
        return catalog.products[name]
    return replace(USUAL_PRODUCT, name=name, currency=currency)


def shop_log(events: pl.DataFrame, currency: Currency, catalog: Catalog | None) -> Log:
    """Each view is a quote. A purchase belongs to its buyer's latest view of the product."""
    log = Log()
    latest: dict[tuple[str, str], Quote] = {}
    standing: dict[tuple[str, str], Quote] = {}
    rules = {name: stand_in(name, currency, catalog) for name in events["product"].unique()}
    columns = LINE, "time", "product", "buyer", "price", "quantity", "is_view"
    # Within one moment a view comes first, or its purchase would find nothing.
    ordered = events.sort("time", "is_view", descending=[False, True], maintain_order=True)
    for line, ts, name, buyer, price, quantity, is_view in ordered.select(columns).iter_rows():
        product, seen = rules[name], latest.get((name, buyer))
        if is_view or seen is None or ts >= seen.expires + product.remember:
            first = standing.get((name, buyer))
            reason: Reason = "policy"
            if not (is_view and price):
                reason = "stale"  # a purchase that no view explains is excluded revenue
            elif first and first.price == price and ts < first.ts + product.sticky:
                reason = "sticky"
            seen = Quote(str(line), name, price, currency.code, 1, reason, ts, ts + product.window)
            log.quotes.append(seen)
            log.arrivals.append((Arrival(seen.id, name, buyer=buyer), Record()))
            if is_view:
                latest[name, buyer] = seen
            if reason == "policy":
                standing[name, buyer] = seen
        if not is_view:
            bought = Outcome(
                seen.id, name, "bought", int(quantity or 1), price, outcome_id=str(line)
            )
            log.outcomes.append((bought, Record(timestamp=ts)))
    return log


def own_log(paths: Sequence[Path]) -> Log:
    """The pricer's events as JSON Lines, in one file or several."""
    log = Log()
    for path in paths:
        with lines_of(path) as lines:
            for number, text in enumerate(lines, 1):
                try:
                    event = json.decode(text.strip() or "{}", type=dict)
                    if "result" in event:
                        log.outcomes.append((convert(event, Outcome), Record(str(path), 0, number)))
                    elif "expires" in event:
                        times = {key: instant(event.get(key, "")) for key in ("ts", "expires")}
                        log.quotes.append(convert(event | times, Quote))
                    elif event:
                        log.arrivals.append((convert(event, Arrival), Record()))
                except (DecodeError, RecursionError, InputError) as error:
                    raise InputError(f"{path}: line {number}: {error}.") from None
    log.quotes.sort(key=lambda quote: quote.ts)
    return log


def join(
    logs: Iterable[Log], currency: Currency, catalog: Catalog | None, until: int
) -> tuple[list[ProductLog], list[str]]:
    """Each product's books and offers as of `until`, and notes on what could not be counted."""
    products: dict[str, Product] = {}
    engine = Engine(Catalog(currency, 0, products), is_stored=False)
    ids: dict[str, dict[str, None]] = {}
    refused = []
    for log in logs:
        for quote in log.quotes:
            ids.setdefault(quote.product, {})[quote.id] = None
        for name in ids.keys() | {outcome.product for outcome, _ in log.outcomes}:
            products.setdefault(name, stand_in(name, currency, catalog))
        for batch in log.batches(engine.terms):
            refused += engine.step(batch).dead_letters
            engine.products.drop_changes()
    engine.step(Batch(until, watermark=until))

    notes = [
        f"{len(refused):,} outcomes were refused; the first: {r.message}." for r in refused[:1]
    ]
    if strays := engine.progress.inputs.waiting:
        notes.append(f"{strays:,} outcomes belong to no quote in this log, and are not counted.")
    return [_product_log(engine, name or UNNAMED, quoted) for name, quoted in ids.items()], notes


def _product_log(engine: Engine, name: str, ids: Iterable[str]) -> ProductLog:
    join, scale = engine.products.joins[name], engine.catalog.currency.scale
    keys = [quote_key(id, join.salt) for id in ids]
    engine.quotes.recall(keys)
    rows = [
        (
            offer.price,
            offer.purchases,
            offer.units,
            offer.revenue,
            offer.probability or np.nan,
            offer.ts,
        )
        for offer in map(engine.quotes.in_use.__getitem__, keys)
        if offer.shown and not offer.pending
    ]
    engine.quotes.pack()
    prices, purchases, units, revenue, probabilities, times = np.array(rows).reshape(-1, 6).T
    known = None if np.isnan(probabilities).any() else probabilities
    offers = Offers(prices / scale, purchases > 0, units, revenue / scale, known)
    return ProductLog(name, join.state, offers, times=times)
