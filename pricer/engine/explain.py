"""A product's current price, in words."""

from collections.abc import Iterator

from pricer.catalog import Product
from pricer.demand.lift import LEAST_SALES
from pricer.engine.promotions import running
from pricer.engine.state import ProductState
from pricer.engine.summary import Holdout, Summary
from pricer.times import minute

REASONS: dict[str, str] = {
    "policy": "Set by the pricer",
    "sticky": "Kept for a returning buyer",
    "stale": "The list price, for a late answer",
    "no_price": "Not in the catalog",
    "sold_out": "Sold out",
    "holdout": "The list price, to measure the lift",
    "pinned": "Pinned",
    "paused": "Paused",
    "fallback": "Not priced yet",
    "promotion": "Promotion",
    "shown": "Shown by the storefront",
    "other_price": "Shown by the storefront",
}
_BECAUSE = {
    "pinned": "Someone has pinned it there.",
    "paused": "Pricing is paused.",
    "holdout": "It is held out for now, to measure what the pricer adds.",
    "fallback": "The pricer has not priced it under the current catalog yet.",
    "no_price": "The pricer has not priced it under the current catalog yet.",
}


def why_this_price(
    product: Product,
    state: ProductState,
    price: int | None,
    reason: str,
    best: int | None,
    now: int,
) -> Iterator[str]:
    """For a manager."""

    def written(amount: int) -> str:
        return f"{product.currency.major(amount):,.{product.currency.decimals}f}"

    if price is None or reason == "sold_out":
        yield "It is sold out."
        return
    listed, plan = product.list_price, state.plan.probabilities if state.plan else {}
    gap = price / listed - 1 if listed else 0
    beside = f", {abs(gap):.0%} {'above' if gap > 0 else 'below'} its list price" * bool(gap)
    who = "Most buyers see" if len(plan) > 1 and reason == "policy" else "Today's price is"
    yield f"{who} {written(price)}{beside or ', its list price' * bool(listed)}."
    if reason == "promotion":
        if each := running(product, state, now):
            yield f"That is the promotion “{each.name}”, which ends on {minute(each.end)} UTC."
    elif product.hold:
        yield f"The pricer leaves it there: {product.hold}"
    elif reason != "policy":
        yield _BECAUSE[reason]
    elif len(product.prices) == 1:
        yield "That is the only price that it may have."
    elif best is None:
        yield "Too little has sold yet to tell which price earns most."
    else:
        yield from _against_the_best(product, price, best, written(best))


def _against_the_best(product: Product, price: int, best: int, written: str) -> Iterator[str]:
    if price == best:
        yield "Of the prices that it may have, that is expected to earn most."
    else:
        yield f"This is a test, to learn how buyers respond. So far {written} looks best."
    kin = "it and the products like it" if product.can_follow_shop else "it"
    if product.list_price and best > product.list_price:
        yield f"Sales of {kin} have held up at higher prices, by enough to earn more."
    elif product.list_price and best < product.list_price:
        yield f"Lower prices have sold enough more of {kin} to earn more."
    elif product.list_price:
        yield "Nothing so far shows that another price would beat the list price."
    if best in (product.prices[0], product.prices[-1]) and best != product.list_price:
        yield "The best price is at the edge of its range, so a wider range may earn more."


def explain(product: Product, summary: Summary, all_paused: bool) -> Iterator[str]:
    plan = sorted(
        (row for row in summary.prices if row.probability), key=lambda row: -row.probability
    )
    if summary.stock == 0:
        yield "It is sold out. `pricer restock` puts it on sale again."
    elif summary.paused or all_paused:
        yield "It is paused: buyers get the list price, and nothing is learned."
    elif summary.pin:
        yield f"Everyone is offered {summary.pin:g}, because it is pinned there."
    elif product.hold:
        yield f"It is held at its list price: {product.hold}"
    elif product.holdout == 1:
        yield "This is a dry run: everyone is held out at the list price."
    elif plan:
        yield f"It offers {plan[0].price:g} to {plan[0].probability:.0%} of new buyers."
        if tests := [
            row for row in plan if row.price != summary.best_price and row.probability >= 0.005
        ]:
            yield (
                "Still being tested: "
                + ", ".join(f"{row.price:g} ({row.probability:.0%})" for row in tests[:8])
                + "."
            )
        else:
            yield "No other price is worth testing just now."
    elif product.holdout and product.limits:
        yield "It has no plan yet: it is held out, or no worker has come to it."
    else:
        yield "No worker has planned it yet."

    best = next((row for row in summary.prices if row.price == summary.best_price), None)
    if best and best.demand and best.chance_best is not None:
        yield (
            f"At {best.price:g}, about {best.demand.estimate:.1%} of buyers buy, so at one unit "
            f"each it brings {best.price * best.demand.estimate:,.2f} {summary.currency} a buyer. "
            f"The pricer is {min(best.chance_best, 0.99):.0%} sure that it is the best listed."
        )
    else:
        yield "There is too little evidence to name a best price."
    if summary.stock:
        yield f"{summary.stock:,} units are left."


def lift_in_words(holdout: Holdout) -> str:
    groups = f"{holdout.priced_offers:,} priced buyers against {holdout.offers:,} at the list price"
    if holdout.lift is None:
        return f"No lift can be given until each group has {LEAST_SALES} sales: {groups}."
    lift = holdout.lift
    return f"Lift {lift.estimate:+.1%} (95%: {lift.low:+.1%} to {lift.high:+.1%}): {groups}."
