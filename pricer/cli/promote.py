from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pricer.cli.controls import give
from pricer.cli.log_options import DecimalMark
from pricer.cli.options import AnyCatalogFile, AsJson, Confirmed, Note, StateFile, connected
from pricer.cli.stored import in_category, product_named, read_shop
from pricer.errors import InputError, plain, suggest
from pricer.settings import Settings
from pricer.times import minute, time_or_after, with_its_day

if TYPE_CHECKING:
    from pricer.catalog import Product
    from pricer.engine.promotions import Promotion
    from pricer.engine.standing import Standing

_MOST_NAMED = 5


@connected
def promote(
    settings: Settings,
    products: Annotated[list[str] | None, Argument(help="Or give --category or --file.")] = None,
    category: Annotated[list[str] | None, Option(help="Every product in it.")] = None,
    file: Annotated[
        Path | None, Option(help="Products, one a line, or a table with prices.")
    ] = None,
    off: Annotated[str | None, Option(help="A share of the list price, like 20%.")] = None,
    price: Annotated[float | None, Option(help="A set price, listed or not.")] = None,
    start: Annotated[str | None, Option(help="A date, a time, or like 2h from now.")] = None,
    end: Annotated[
        str | None, Option(help="Its last day, a time, or like 3d after its start.")
    ] = None,
    name: Annotated[str | None, Option(help="To list and cancel it by.")] = None,
    below_cost: Annotated[
        bool, Option("--below-cost", help="Go below the cost, `min_margin` and `floor`.")
    ] = False,
    listing: Annotated[bool, Option("--list", help="Show those running or to come.")] = False,
    cancel: Annotated[str | None, Option(metavar="NAME", help="End this one now.")] = None,
    decimal: DecimalMark = None,
    state: StateFile = None,
    catalog: AnyCatalogFile = None,
    confirmed: Confirmed = False,
    note: Note = "",
    as_json: AsJson = False,
) -> None:
    """Run a sale, with a start and an end. Its sales are booked, and teach nothing."""
    from pricer.catalog.changes import in_short
    from pricer.cli import views
    from pricer.engine import promotions
    from pricer.events import CancelPromotion

    shop = read_shop(settings, state, catalog)
    current = promotions.listed(shop.catalog.products, shop.states, shop.now)
    if listing:
        _list(current, shop.now, as_json)
        return
    if cancel is not None:
        members = [each for one in current if one.name == cancel for each in one.prices]
        if not members:
            hint = suggest(cancel, {one.name for one in current}) if current else ""
            raise InputError(f"No promotion named {cancel!r} is running or to come. {hint}")
        endings = [CancelPromotion(each, cancel, shop.now) for each in members]
        result = give(settings, lambda _: endings, note, shop.catalog, state)
        views.print_json({"name": cancel, "result": result}) if as_json else print(result)
        return

    chosen = _chosen(shop, products or [], category or [], file, price, off, decimal)
    begins, ends = _period(start, end, shop.now)
    taken = {each.name for state in shop.states.values() for each in state.promotions}
    if name in {one.name for one in current}:
        raise InputError(f"{name!r} is running or to come. Cancel it, or give another --name.")
    free = (f"sale-{number}" for number in range(1, len(taken) + 2))
    name = name or next(each for each in free if each not in taken)
    commands = promotions.commands_for(chosen, shop.states, name, off, begins, ends, below_cost)
    if (
        off is None
        and not confirmed
        and (slips := promotions.slips(shop.catalog.products, commands))
    ):
        raise InputError(
            f"Nothing was done:{in_short(slips)}\nIf that is what you mean, add --yes."
        )
    result, notes = give(settings, lambda _: commands, note, shop.catalog, state), []
    for why, names in promotions.cautions(shop.catalog.products, shop.states, commands, shop.now):
        more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
        notes.append(f"{why}: {', '.join(names[:_MOST_NAMED])}{more}.")
    if as_json:
        found = {"name": name, "start": begins, "end": ends, "products": len(commands)}
        views.print_json(found | {"notes": notes, "result": result})
    else:
        products_in_it = views.counted(len(commands), "product")
        said = f"{name}: {products_in_it}, from {minute(begins)} until {minute(ends)} UTC."
        print(*map(plain, (said, *notes, result)), sep="\n")


def _chosen(
    shop: "Standing",
    names: list[str],
    categories: list[str],
    file: Path | None,
    price: float | None,
    off: str | None,
    decimal: str | None,
) -> "list[tuple[Product, float | None]]":
    """Each product, and its set price if it has one."""
    if not (names or categories or file):
        raise InputError("Name a product, or give --category or --file. Or pass --list.")
    if price is not None and off is not None:
        raise InputError("Give --off or --price, not both.")
    members = [product_named(shop.catalog, name) for name in names]
    members += [each for name in categories for each in in_category(shop.catalog, name)]
    chosen = {each.name: price for each in members}
    if file:
        from pricer.logs.lists import read_list

        listed = read_list(file, shop.catalog, decimal, with_prices=off is None and price is None)
        chosen |= {name: price or own for name, own in listed.items()}
    return [(shop.catalog.products[name], own) for name, own in chosen.items()]


def _period(start: str | None, end: str | None, now: int) -> tuple[int, int]:
    if end is None:
        raise InputError("--end: give its last day, a time, or a length like 3d.")
    begins = time_or_after(start, now) if start else now
    ends = with_its_day(end, time_or_after(end, begins))
    if ends <= now:
        raise InputError(f"--end: {minute(ends)} UTC has passed.")
    return max(begins, now), ends


def _list(current: "list[Promotion]", now: int, as_json: bool) -> None:
    from pricer.cli import views
    from pricer.evaluate.wording import amount

    rows = [
        (
            each.name,
            "running" if each.start <= now else "to come",
            *map(minute, (each.start, each.end)),
            ", ".join(f"{name} at {amount(price)}" for name, price in shown)
            + f" and {len(each.prices) - len(shown):,} more" * (len(each.prices) > len(shown)),
        )
        for each in current
        for shown in [[*each.prices.items()][:2]]
    ]
    if as_json:
        views.print_json({"promotions": current})
    elif rows:
        views.out.print(views.table(("Name", "", "From (UTC)", "Until", "Products"), rows, 5))
    else:
        print("No promotion is running or to come.")
