"""With no views, only the prices paid say which day's feed a storefront was really showing.

One product sells too seldom to tell, but a storefront takes up all its prices together.
"""

import numpy as np

from pricer.demand.evidence import Array

_MOST_DAYS_LATE = 7  # or else it has kept what it had
_TAKEN_UP = 0.9  # a day that is less late than this ends with the new prices


def as_really_shown(rows: Array, product: Array, list_prices: Array) -> tuple[Array, Array]:
    """Moves part of each day's time to the older prices that its orders paid. Order is lost."""
    rows, count, added = rows.copy(), len(list_prices), []
    order = np.lexsort((rows["views"], rows["start"]))
    feeds: list[Array] = []
    kept, late = list_prices, 0.0
    for day in np.split(order, np.flatnonzero(np.diff(rows["start"][order])) + 1):
        main = np.full(count, -1)  # each product's row with most time
        timed = day[rows["views"][day] > 0]
        main[product[timed]] = timed
        feed = np.where(main >= 0, rows["price"][main], feeds[-1] if feeds else kept)
        whose, paid, sold = product[day], rows["price"][day], rows["sales"][day]
        is_new, candidates = paid == feed[whose], [kept, *feeds[: -_MOST_DAYS_LATE - 1 : -1]]
        fits = [_fit(prices[whose], paid, sold, is_new) for prices in candidates]
        old = candidates[fits.index(max(fits))]
        differs = (main >= 0) & (old != feed)
        is_old = differs[whose] & (paid == old[whose])
        if telling := sold @ (is_old | (is_new & differs[whose])):
            late = float(sold @ is_old / telling)
        if late:
            moved = np.where(differs, np.float32(late) * rows["views"][main], 0)
            rows["views"][main[differs]] -= moved[differs]
            rows["views"][day[is_old]] += moved[whose[is_old]]
            differs[whose[is_old]] = False
            new = rows[main[differs]]
            new["price"], new["views"] = old[differs], moved[differs]
            new["sales"] = new["units"] = new["discount"] = 0
            added.append((new, np.flatnonzero(differs)))
        kept = feed if late < _TAKEN_UP else old
        feeds.append(feed)
    all_rows, owners = zip((rows, product), *added, strict=True)
    return np.concatenate(all_rows), np.concatenate(owners)


def _fit(prices: Array, paid: Array, sold: Array, is_new: Array) -> tuple[float, float]:
    """The sales that only these older prices explain, and then all that they do."""
    return float(sold @ ((paid == prices) & ~is_new)), float(sold @ (paid == prices))
