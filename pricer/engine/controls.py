"""What an operator's commands do to a product."""

from pricer.engine import timeline
from pricer.engine.receipts import Refused
from pricer.engine.seller import Seller
from pricer.events import Command, History, Pause, Pin, Reset, Restock, Resume


def obey(seller: Seller, command: Command) -> bool:
    """False if it changed nothing."""
    product, account = seller.product, seller.book.account
    minor = product.currency.minor
    before = account.pin, account.paused, account.history, account.restocked
    match command:
        case Pin(price=price):
            if price is not None and minor(price) not in product.prices:
                raise Refused(
                    "invalid", f"{price:g} is not one of its prices within the guardrails"
                )
            account.pin = None if price is None else minor(price)
        case Pause() | Resume():
            account.paused = isinstance(command, Pause)
        case Restock(units=units):
            if product.stock is None:
                raise Refused("invalid", "it has no `stock` in the catalog")
            account.restocked += units
        case History(counts=counts):
            account.history = {
                minor(c.price): (c.offers, min(c.sales, c.offers), c.size) for c in counts
            }
        case Reset():
            for segment, queue in seller.book.queues.items():
                timeline.forget(queue.account)
                seller.planner_of(segment).start_over()
            seller.book.new_periods = True
            return True
    if before == (account.pin, account.paused, account.history, account.restocked):
        return False
    if isinstance(command, Restock | History):
        seller.planner.think_again()
    return True
