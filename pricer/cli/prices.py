import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pricer.cli.catalogs import own_catalog, report_problems
from pricer.cli.log_options import reads_a_log
from pricer.cli.options import AsJson, CatalogFile, Confirmed, StateFile, connected, run
from pricer.errors import InputError, plain
from pricer.settings import Settings
from pricer.times import instant, time_or_ago, wall_clock

if TYPE_CHECKING:
    from pricer.engine.standing import Standing
    from pricer.logs.table import Dialect

Since = Annotated[
    str | None, Option(help="Only prices that changed since this time, or this long ago, like 2h.")
]


@connected
def prices(
    settings: Settings,
    catalog: CatalogFile,
    state: StateFile = None,
    since: Since = None,
    as_json: AsJson = False,
) -> None:
    """Print every product's current price, as CSV."""
    moment = time_or_ago(since) if since else 0
    if state:
        from pricer.api.files import read_standing
        from pricer.catalog.changes import in_short
        from pricer.catalog.file import load_catalog
        from pricer.engine.feed import as_it_was

        found = read_standing(state)
        edited = load_catalog(catalog, lambda: as_it_was(found.catalog, found.states))
        if risky := found.risks(edited):
            said = f"This catalog is not used, as it changes a great deal:{in_short(risky)}"
            print(
                said,
                "If that is what you mean, run `pricer reprice --yes`.",
                sep="\n",
                file=sys.stderr,
            )
        else:
            found.catalog = edited
    else:
        from pricer.stream.status import read_status

        found = run(read_status(settings, own_catalog(settings, catalog)))
    _print(found, moment, as_json)


@reads_a_log
def reprice(
    dialect: "Dialect",
    catalog: CatalogFile,
    state: Annotated[Path, Option(help="What it has learned. The first run makes it.")],
    logs: Annotated[list[Path] | None, Argument(help="Whole days of views and orders.")] = None,
    day: Annotated[str | None, Option(help="The date of logs that have none: 2027-03-01.")] = None,
    since: Since = None,
    confirmed: Confirmed = False,
    as_json: AsJson = False,
) -> None:
    """With no servers: learn from the logs, save, and print today's prices as CSV."""
    from pricer.api.reprice import DailyShop
    from pricer.catalog.changes import check_safe
    from pricer.catalog.file import load_catalog
    from pricer.logs.trade import read_trade

    gc.disable()  # nearly everything that it makes is needed to the end
    moment, notes = time_or_ago(since) if since else 0, list[str]()
    if state.exists():
        shop = DailyShop.load(state)
        edited = load_catalog(catalog, shop.earlier, on_shelf=True)
        if not confirmed:
            check_safe(shop.standing().risks(edited))
    else:
        shop = DailyShop(edited := load_catalog(catalog, on_shelf=True))
    report_problems(edited)
    if dialect.round_to:
        raise InputError("--round-to: sales are booked at what was paid. Leave it out.")
    if logs:
        when = instant(day) if day else None
        trade, notes = read_trade(logs, dialect, edited.currency, when)
        notes += shop.learn(trade, edited, when)
    shop.apply(edited)
    shop.publish()
    shop.save(state)
    print(*map(plain, notes), sep="\n", end="\n" * bool(notes), file=sys.stderr)
    _print(shop.standing(), moment, as_json)


def _print(shop: "Standing", since: int, as_json: bool) -> None:
    from msgspec import json

    from pricer.engine.feed import Shelf, as_csv, feed

    catalog, states = shop.catalog, shop.states
    found = feed(
        catalog,
        lambda name: Shelf.in_state(catalog.products[name], states.get(name), shop.now),
        wall_clock(),
        since,
    )
    text = json.encode(found).decode() + "\n" if as_json else as_csv(found.prices, catalog.currency)
    sys.stdout.buffer.write(text.encode())
