"""What an operator's commands do to a product."""

from msgspec.structs import replace

from pricer.catalog import Product
from pricer.engine import daily, periods
from pricer.engine.join import OutcomeJoin
from pricer.engine.planner import start_over
from pricer.engine.receipts import Refused
from pricer.events import (
    CancelPromotion,
    Command,
    Pause,
    Pin,
    Promote,
    Reset,
    Restock,
    Resume,
    SetStock,
    WarmStart,
)


def check_command(product: Product, command: Command) -> None:
    match command:
        case Pin(price=price) if price is not None:
            if product.currency.minor(price) not in product.prices:
                raise Refused(
                    "invalid", f"{price:g} is not one of its prices within the guardrails"
                )
        case Restock() | SetStock() if product.stock is None:
            raise Refused("invalid", "it has no `stock` in the catalog")


def apply_command(join: OutcomeJoin, command: Command, product: Product | None) -> bool:
    """False if it changed nothing. A rebuild may have no product to give."""
    state, minor = join.state, join.currency.minor
    before = state.pin, state.paused, state.warm_start, state.restocked, state.promotions
    match command:
        case Pin(price=price):
            state.pin = None if price is None else minor(price)
        case Pause() | Resume():
            state.paused = isinstance(command, Pause)
        case Restock() | SetStock():
            _restock(join, command, product)
        case Promote(name=name):
            state.promotions = [*(each for each in state.promotions if each.name != name), command]
        case CancelPromotion(name=name, at=at):
            state.promotions = [
                replace(each, end=min(each.end, at)) if each.name == name else each
                for each in state.promotions
            ]
        case WarmStart(counts=counts):
            state.warm_start = {
                minor(c.price): (c.offers, min(c.sales, c.offers), c.size) for c in counts
            }
        case Reset():
            daily.forget(state)
            for each in state.family():
                periods.forget(each)
                start_over(each)
            join.new_periods = True
            return True
    if before == (state.pin, state.paused, state.warm_start, state.restocked, state.promotions):
        return False
    if isinstance(command, Restock | SetStock | WarmStart) and state.plan:
        state.plan.until_offered = 0
    return True


def _restock(join: OutcomeJoin, command: Restock | SetStock, product: Product | None) -> None:
    """No command takes the stock below zero, though buyers who hold quotes can."""
    state, terms, units = join.state, join.state.terms, command.units
    join.use(replace(terms, stock_offset=(offset := state.stock_offset(terms.stock_count))))
    if product and product.stock is not None:
        left = product.stock + offset + state.restocked - state.units_sold
        units = units - left if isinstance(command, SetStock) else max(units, -max(left, 0))
    state.restocked += units
