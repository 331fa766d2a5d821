"""What an operator's commands do to a product."""

from msgspec.structs import replace

from pricer.catalog import Product
from pricer.engine import daily, periods
from pricer.engine.join import OutcomeJoin
from pricer.engine.planner import start_over
from pricer.engine.receipts import Refused
from pricer.events import Command, Pause, Pin, Reset, Restock, Resume, WarmStart


def check_command(product: Product, command: Command) -> None:
    match command:
        case Pin(price=price) if price is not None:
            if product.currency.minor(price) not in product.prices:
                raise Refused(
                    "invalid", f"{price:g} is not one of its prices within the guardrails"
                )
        case Restock() if product.stock is None:
            raise Refused("invalid", "it has no `stock` in the catalog")


def apply_command(join: OutcomeJoin, command: Command) -> bool:
    """False if it changed nothing. It needs no catalog, so a rebuild can do as the worker did."""
    state, minor = join.state, join.currency.minor
    before = state.pin, state.paused, state.warm_start, state.restocked
    match command:
        case Pin(price=price):
            state.pin = None if price is None else minor(price)
        case Pause() | Resume():
            state.paused = isinstance(command, Pause)
        case Restock(units=units):
            join.use(replace(state.terms, stock_offset=state.stock_offset()))
            state.restocked += units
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
    if before == (state.pin, state.paused, state.warm_start, state.restocked):
        return False
    if isinstance(command, Restock | WarmStart) and state.plan:
        state.plan.until_offered = 0
    return True
