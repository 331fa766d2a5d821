"""What a log gives a new deployment: a catalog, and evidence to start from."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from pricer.catalog import Catalog, Product
from pricer.demand.evidence import Array, Evidence
from pricer.demand.posterior import posterior
from pricer.errors import InputError, suggest
from pricer.evaluate.markets import Panel, price_grid
from pricer.events import PastCounts, WarmStart
from pricer.logs.columns import parse_mapping
from pricer.logs.model import ProductLog, Reading
from pricer.logs.read import read_log
from pricer.logs.table import Dialect
from pricer.money import Currency

_FURTHEST = 1.25  # a logged price says too little about a listed one further from it than this


def catalog_text(reading: Reading, cost: float | None, listed: Sequence[float] | None) -> str:
    currency = reading.currency
    lines = ["# Made from a log. List only prices that you would accept."]
    lines.append(
        f'currency = "{currency.code}"' if currency.code else 'currency = "USD"  # check this'
    )
    if currency.decimals != Currency.of(currency.code).decimals:
        lines.append(f"decimals = {currency.decimals}")
    for log in reading.products:
        arms = {currency.major(price): arm for price, arm in log.state.arms.items()}
        usual = max(arms, key=lambda price: (arms[price].offers, arms[price].sales), default=None)
        if listed:
            prices = list(listed)
        elif log.valuations is not None:
            prices = price_grid(Panel(log.valuations))
        elif usual and not 1 < len(arms) <= 200:
            prices = [usual * share for share in (0.8, 0.9, 1, 1.1, 1.2)]
        else:
            prices = list(arms)
        prices = sorted(
            {p for price in prices if (p := round(price, currency.decimals)) > (cost or 0)}
        )
        if prices:
            lines += [
                "",
                f"[products.{json.dumps(log.name, ensure_ascii=False)}]",
                f"prices = {prices}",
            ]
            lines += [f"list_price = {usual}"] * (usual in prices) + [f"cost = {cost}"] * bool(cost)
    return "\n".join(lines) + "\n"


def warm_starts(reading: Reading, catalog: Catalog, weight: float) -> Iterator[WarmStart]:
    """One for each product that both the log and the catalog have."""
    if not reading.named and len(catalog.products) > 1:
        raise InputError("The log names no product. Give its column with --column product=NAME.")
    for log in reading.products:
        name = log.name if reading.named else next(iter(catalog.products))
        if name in catalog.products:
            yield warm_start(log, reading, catalog.products[name], weight)


def warm_start_from(
    path: Path, product: Product, weight: float, columns: Mapping[str, str]
) -> WarmStart:
    """In a log of several products, the one with this product's name is used."""
    reading = read_log([path], Dialect(parse_mapping(map("=".join, columns.items()))))
    logs = {each.name: each for each in reading.products}
    if len(logs) > 1 and product.name not in logs:
        raise InputError(f"{path} has no product {product.name!r}. {suggest(product.name, logs)}")
    found = warm_start(logs.get(product.name, reading.products[0]), reading, product, weight)
    if weight and not found.counts:
        raise InputError(f"{path}: none of its prices is within 25% of one of these.")
    return found


def warm_start(log: ProductLog, reading: Reading, product: Product, weight: float) -> WarmStart:
    """The log's counts at the product's own prices, scaled down to at most `weight` offers."""
    if not 0 <= weight < np.inf:
        raise InputError(f"weight: {weight} is not a number of offers, 0 or more.")
    listed = np.array(product.prices) / product.currency.scale
    if log.valuations is not None:
        offers = np.full(len(listed), len(log.valuations) / len(listed))
        sales = units = offers * Panel(log.valuations).demand(listed)
    else:
        totals = log.state.totals()
        if reading.kind == "sales" or 0 < totals.sales == totals.offers:
            raise InputError(f"{log.name}: the log has sales but no refusals, so nothing to learn.")
        offers, sales, units = _at_listed_prices(log, reading.currency, listed)
    scale = min(1, weight / max(offers.sum(), 1))
    sizes = np.where(sales > 0, units / np.maximum(sales, 1e-12), 1)
    rows = np.column_stack([listed, offers * scale, sales * scale, sizes]).tolist()
    return WarmStart(product.name, [PastCounts(*row) for row in rows if row[1]])


def _at_listed_prices(
    log: ProductLog, currency: Currency, listed: Array
) -> tuple[Array, Array, Array]:
    """Moves each logged price's counts to the nearest listed one, along the estimated curve."""
    counts = {
        currency.major(price): (arm.offers, arm.sales, arm.revenue / price)
        for price, arm in log.state.arms.items()
    }
    prices = np.union1d(listed, list(counts))
    offers, sales, units = np.array([counts.get(price, (0, 0, 0)) for price in prices.tolist()]).T
    rng = np.random.default_rng(0)
    demand = posterior(Evidence.of_counts(prices, offers, sales), rng).belief().mean[0]
    distances = abs(np.log(prices[:, None] / listed))
    nearest, near = distances.argmin(axis=1), distances.min(axis=1) <= np.log(_FURTHEST)
    moved = np.minimum(sales * demand[prices.searchsorted(listed)][nearest] / demand, offers)
    columns = offers, moved, units * moved / np.maximum(sales, 1)
    offers, sales, units = (np.bincount(nearest, each * near, len(listed)) for each in columns)
    return offers, sales, units
