from typing import Annotated

from typer import Argument, Option

from pricer.cli.options import AnyCatalogFile, AsJson, StateFile, connected
from pricer.cli.stored import product_named, read_shop
from pricer.errors import plain
from pricer.settings import Settings
from pricer.times import minute, time_or_ago


@connected
def history(
    settings: Settings,
    product: Annotated[str, Argument(help="The product, or one of its variants.")],
    since: Annotated[str, Option(help="A time, or this long ago.")] = "90d",
    state: StateFile = None,
    catalog: AnyCatalogFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the prices that a product has had, why, and the lowest of the last 30 days."""
    from pricer.cli import views
    from pricer.engine.explain import REASONS
    from pricer.engine.history import told
    from pricer.evaluate.wording import amount

    shop = read_shop(settings, state, catalog)
    found = product_named(shop.catalog, product)
    past = told(found, shop.state_of(found), time_or_ago(since, shop.now), shop.now)
    if as_json:
        views.print_json(past)
        return
    rows = [
        (
            minute(each.start) if each.start else "the start",
            minute(each.end) if each.end else "now",
            REASONS[each.reason] + " (to some buyers)" * (not each.on_shelf),
            amount(each.price),
        )
        for each in past.prices
    ]
    views.out.print(
        views.table(("From (UTC)", "Until", "Why", "Price"), rows, 3)
        if rows
        else f"{plain(found.name)} has had no price since then."
    )
    is_promoted = shop.state_of(found).shelf_reason == "promotion"
    period = "the 30 days before this promotion" if is_promoted else "the last 30 days"
    print(f"\nThe lowest price of {period}: {amount(past.lowest_30d)} {past.currency}.")
