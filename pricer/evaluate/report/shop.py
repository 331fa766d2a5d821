"""A running shop's page. It opens with the extra margin."""

import base64
import gzip
from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np
from msgspec import json

from pricer.demand.shop.draws import typical_demand
from pricer.engine import history
from pricer.engine.explain import REASONS, why_this_price
from pricer.evaluate.overview import wording
from pricer.evaluate.overview.concerns import concerns
from pricer.evaluate.overview.results import Results, Total
from pricer.evaluate.overview.timeline import timeline
from pricer.evaluate.report import page
from pricer.policies.shelf import nearest
from pricer.times import DAY, minute

_HISTORY_DAYS = 90
_MOST_LISTED = 500  # products, under a concern
_MOST_CATEGORIES = 12  # that show before the rest are opened
_BADGES = {"promotion": "promotion", "pinned": "pinned", "paused": "paused", "sold_out": "sold out"}


def shop_page(results: Results) -> Iterator[str]:
    (whole, categories), currency = results.totals, results.shop.catalog.currency
    yield from _headline(whole, currency.code, wording.period(results))
    yield page.paragraph(wording.money(whole, currency.code))
    if found := concerns(results):
        yield page.heading("What needs a look")
        yield page.bullets(
            (each.in_words(), each.products[:_MOST_LISTED] if each.products[3:] else [])
            for each in found
        )

    yield page.heading("Revenue against the best fixed prices")
    yield page.slot("timeline")
    if categories:
        yield page.heading("Categories")
        yield _categories(categories[:_MOST_CATEGORIES])
        if rest := categories[_MOST_CATEGORIES:]:
            yield page.folded(f"{len(rest):,} smaller ones", _categories(rest))
    yield page.heading("Products")
    yield page.slot("products")
    written = minute(results.shop.now)
    yield page.note(
        "Extra margin is an estimate: what the pricer's prices earned, less what the list prices "
        "would have. For one product it is rough; the shop's is much surer. Promotions and pinned "
        f"prices count in revenue and margin, but not in this. As of {written} UTC."
    )
    days = timeline(results)
    details = [_details(results, at) for at in range(len(results.members))]
    yield page.data(
        {
            "currency": currency.code,
            "decimals": currency.decimals,
            "now": results.shop.now,
            "reasons": [REASONS[reason] for reason in history.REASONS],
            "days": days.starts.tolist(),
            "earned": (days.earned / currency.scale).round(2).tolist(),
            "best": (days.at_best / currency.scale).round(2).tolist(),
            "products": [
                (
                    *(each.product, each.category, each.price, each.list_price, each.units),
                    *(each.revenue, each.margin, each.extra_margin, " ".join(product.variants)),
                    _BADGES.get(each.reason, ""),
                )
                for each, (product, _) in zip(results.lines, results.members, strict=True)
            ],
            # Ten times the size of the rest, and wanted for one product at a time.
            "details": base64.b64encode(gzip.compress(json.encode(details), 4, mtime=0)).decode(),
        }
    )


def _categories(totals: list[Total]) -> str:
    return page.table(*wording.category_table(totals), wide=("Products", "Revenue", "95% range"))


def _headline(whole: Total, currency: str, period: str) -> Iterator[str]:
    lift, extra = whole.gain.lift, whole.gain.extra_margin
    if not (lift and extra):
        yield page.decision("No product has a list price, so there is no extra margin to show.")
        return
    if not whole.units:
        yield page.decision("Nothing has sold in this period, so there is no extra margin yet.")
        return
    if extra.low > 0:
        verdict = "The pricer is earning more than the list prices would."
    elif extra.high < 0:
        verdict = (
            "So far it has earned less than the list prices would. Testing costs most at first."
        )
    else:
        verdict = "It is too early to say whether this beats the list prices."
    figure = escape(f"{wording.signed(extra.estimate)} {currency}")
    about = escape(
        f"extra margin over the list prices, {period}. Very likely (95%) it is from "
        f"{wording.between(extra)}. That is a lift of {lift.estimate:+.1%}. {verdict}"
    )
    yield f'<p class="decision"><strong class="figure">{figure}</strong> {about}</p>'
    yield from map(page.paragraph, [*wording.gain(whole, currency)][1:])


def _details(results: Results, place: int) -> tuple[Any, ...]:
    """In words; the lowest price of 30 days; the shelf's history and the quotes'; and demand."""
    (product, state), line, now = results.members[place], results.lines[place], results.shop.now
    scale, advice, best = product.currency.scale, results.advice(place), results.best_price(place)
    curve: dict[str, Any] | None = None
    if advice and len(product.prices) > 1:
        prices = np.array(product.prices)
        demand = typical_demand(prices / advice.list_price, advice.elasticity, advice.doubt)
        curve = {"prices": (prices / scale).tolist(), "demand": demand.round(3).tolist()}
    elif place in results.estimated_alone and len(product.prices) > 1:
        rows = [(row.price, row.demand) for row in results.summary(place).prices if row.listed]
        bands = np.array([(d.estimate, d.low, d.high) for _, d in rows if d]).T
        usual = nearest(product.list_price or best or product.fallback, product.prices)
        demand = bands / max(bands[0, product.prices.index(usual)], 1e-9)
        curve = {"prices": [price for price, _ in rows], "demand": demand.round(3).tolist()}
    price = None if line.price is None else product.currency.minor(line.price)
    words = why_this_price(product, state, price, line.reason, best, results.shop.now)
    since = now - _HISTORY_DAYS * DAY
    lowest = history.lowest(product, state, now) / scale
    shelf, quotes = (
        [
            ((now - rows["ts"].clip(since)) // 60_000).tolist(),
            rows["price"].tolist(),
            rows["reason"].tolist(),
        ]
        for rows in history.as_arrays(state, since)
    )
    return " ".join(words), lowest, best and best / scale, shelf, quotes, curve
