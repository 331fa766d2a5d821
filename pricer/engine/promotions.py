"""Sales with a start and an end."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from msgspec import Struct

from pricer.catalog import Product
from pricer.catalog.section import share
from pricer.engine import history
from pricer.engine.state import NEVER, ProductState
from pricer.errors import InputError
from pricer.events import Promote, checked_event
from pricer.times import DAY

_SLIP = 5  # times
_REMEMBERED = 8 * DAY  # after it ends, for reports that come late


class Promotion(Struct):
    """Over all of its products."""

    name: str
    start: int
    end: int
    prices: dict[str, float]


def price_under(product: Product, promotion: Promote) -> int:
    """Neither a floor that has risen nor a list price that has fallen makes a sale the dearer."""
    price = max(product.currency.minor(promotion.price), product.floor * (not promotion.below_cost))
    return min(price, _usual(product))


def running(product: Product, state: ProductState, now: int) -> Promote | None:
    """Of several that overlap, the one with the lowest price."""
    under_way = (each for each in state.promotions if each.start <= now < each.end)
    return min(under_way, key=lambda each: price_under(product, each), default=None)


def promoted(product: Product, state: ProductState, now: int) -> int | None:
    return price_under(product, found) if (found := running(product, state, now)) else None


def forget_old(state: ProductState, now: int) -> None:
    state.promotions = [each for each in state.promotions if each.end + _REMEMBERED > now]


def next_change(state: ProductState, now: int) -> int:
    forget_old(state, now)
    edges = (edge for each in state.promotions for edge in (each.start, each.end))
    return min((edge for edge in edges if edge > now), default=NEVER)


def listed(
    products: Mapping[str, Product], states: Mapping[str, ProductState], now: int
) -> list[Promotion]:
    """Those that are running or to come."""
    found: dict[tuple[int, str, int], Promotion] = {}
    for name, state in states.items():
        for each in state.promotions if name in products else ():
            if each.end > max(now, each.start):
                new, product = Promotion(each.name, each.start, each.end, {}), products[name]
                whole = found.setdefault((each.start, each.name, each.end), new)
                whole.prices[name] = product.currency.major(price_under(product, each))
    return [found[key] for key in sorted(found)]


def commands_for(
    products: Iterable[tuple[Product, float | None]],
    states: Mapping[str, ProductState],
    name: str,
    off: float | str | None,
    start: int,
    end: int,
    below_cost: bool,
) -> list[Promote]:
    """Each product comes with its price, or else takes `off` its list price."""
    if end <= start:
        raise InputError("The promotion would end before it starts.")
    cut = None if off is None else _share(off)
    commands = []
    for product, stated in products:
        state, major = states.get(product.name) or ProductState(), product.currency.major
        if stated is not None:
            price = product.currency.exact(stated)
        elif cut is None:
            raise InputError(f"{product.name}: give a price, or a share off.")
        else:
            price = round((product.list_price or state.shelf_price or product.fallback) * (1 - cut))
            if product.limits and state.shelf_reason == "policy":  # it may be cheaper already
                price = min(price, state.shelf_price or price)
        if not 0 < price <= _usual(product):
            usual = major(_usual(product))
            raise InputError(f"{product.name}: {major(price):g} is no sale price beside {usual:g}.")
        terms = {"price": product.currency.major(price), "start": start, "end": end}
        commands.append(
            checked_event(Promote, product=product.name, name=name, below_cost=below_cost, **terms)
        )
    return commands


def cautions(
    products: Mapping[str, Product],
    states: Mapping[str, ProductState],
    commands: Iterable[Promote],
    now: int,
) -> list[tuple[str, list[str]]]:
    """Each with the products that it is true of."""
    found: dict[str, list[str]] = {}
    for command in commands:
        product, state = products[command.product], states.get(command.product) or ProductState()
        price = price_under(product, command)
        for why, is_so in {
            "Kept up by the cost floor, which --below-cost would pass": price
            > product.currency.minor(command.price),
            "Pinned or paused, which comes first": state.pin or state.paused,
            "Dearer than today's price": price > (state.shelf_price or price),
            "No lower than a price of the last 30 days, so no discount to advertise": price
            >= history.lowest(product, state, now),
        }.items():
            if is_so:
                found.setdefault(why, []).append(product.name)
    return [*found.items()]


def slips(products: Mapping[str, Product], commands: Iterable[Promote]) -> list[str]:
    """Set prices that are so low that a digit may be missing."""
    return [
        f"{product.name}: its price would go from {product.currency.major(product.fallback):g} to "
        f"{product.currency.major(price):g}"
        for command in commands
        for product in [products[command.product]]
        if (price := price_under(product, command)) * _SLIP < product.fallback
    ]


def _usual(product: Product) -> int:
    return product.fallback if product.list_price else product.prices[-1]


def _share(off: float | str) -> float:
    with suppress(ValueError):
        if 0 < (cut := share(off if str(off).endswith("%") else float(off))) < 1:
            return cut
    raise InputError(f"off: {off!r} is not a share between 0% and 100%. Write it like 20%.")
