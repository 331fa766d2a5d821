import gc
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pricer.cli.catalogs import own_catalog, report_problems
from pricer.cli.log_options import reads_a_log
from pricer.cli.options import AsJson, CatalogFile, connected, run
from pricer.errors import InputError
from pricer.settings import Settings
from pricer.times import instant, time_or_ago, wall_clock

if TYPE_CHECKING:
    from pricer.catalog import Catalog
    from pricer.engine.state import ProductState
    from pricer.logs.table import Dialect

Since = Annotated[
    str | None, Option(help="Only prices that changed since this time, or this long ago, like 2h.")
]


@connected
def prices(
    settings: Settings,
    catalog: CatalogFile,
    state: Annotated[Path | None, Option(help="From `pricer reprice`, in place of Redis.")] = None,
    since: Since = None,
    as_json: AsJson = False,
) -> None:
    """Print every product's current price, as CSV."""
    moment = time_or_ago(since) if since else 0
    if state:
        from pricer.api.files import read_shop
        from pricer.catalog.file import load_catalog
        from pricer.engine.feed import as_it_was

        saved = read_shop(state)
        states = saved.snapshot.states
        products = load_catalog(catalog, lambda: as_it_was(saved.catalog, states))
    else:
        from pricer.stream.status import read_status

        found = run(read_status(settings, own_catalog(settings, catalog)))
        products, states = found.catalog, found.states
    _print(products, states, moment, as_json)


@reads_a_log
def reprice(
    dialect: "Dialect",
    catalog: CatalogFile,
    state: Annotated[Path, Option(help="What it has learned. The first run makes it.")],
    logs: Annotated[list[Path] | None, Argument(help="Whole days of views and orders.")] = None,
    day: Annotated[str | None, Option(help="The date of logs that have none: 2027-03-01.")] = None,
    since: Since = None,
    as_json: AsJson = False,
) -> None:
    """With no servers: learn from the logs, save, and print today's prices as CSV."""
    from pricer.api.reprice import Days
    from pricer.api.shop import Shop
    from pricer.catalog.file import load_catalog
    from pricer.cli.views import plain
    from pricer.engine.feed import as_it_was
    from pricer.logs.trade import read_trade

    gc.disable()  # nearly everything that it makes is needed to the end
    moment = time_or_ago(since) if since else 0
    if state.exists():
        shop = Shop.load(state)
        states = {name: join.state for name, join in shop._engine.products.joins.items()}
        edited = load_catalog(catalog, lambda: as_it_was(shop.catalog, states), True)
    else:
        shop = Shop(edited := load_catalog(catalog, on_shelf=True))
    report_problems(edited)
    if dialect.round_to:
        raise InputError("--round-to: sales are booked at what was paid. Leave it out.")
    days, notes = Days(shop), list[str]()
    if logs:
        when = instant(day) if day else None
        trade, notes = read_trade(logs, dialect, edited.currency, when)
        notes += days.learn(trade, edited, when)
    shop.apply(edited)
    days.publish()
    shop.save(state)
    print(*map(plain, notes), sep="\n", end="\n" * bool(notes), file=sys.stderr)
    _print(shop.catalog, {product.name: own for product, own in shop._all()}, moment, as_json)


def _print(
    catalog: "Catalog", states: "Mapping[str, ProductState]", since: int, as_json: bool
) -> None:
    from msgspec import json

    from pricer.engine.feed import Shelf, as_csv, feed

    found = feed(catalog, lambda name: Shelf.in_state(states.get(name)), wall_clock(), since)
    text = json.encode(found).decode() + "\n" if as_json else as_csv(found.prices, catalog.currency)
    sys.stdout.buffer.write(text.encode())
