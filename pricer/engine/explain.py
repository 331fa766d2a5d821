"""A product's current price, in words."""

from collections.abc import Iterator

from pricer.catalog import Product
from pricer.demand.lift import LEAST_SALES
from pricer.engine.summary import Holdout, Summary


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
