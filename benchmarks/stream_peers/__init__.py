"""The same job in other frameworks: decode, quote, join the outcome, learn, persist and publish.

Each prices by Beta Thompson, with a few draws shared between buyers so that sampling is not what
is measured, and has its framework's own persistence on.
"""

import numpy as np

PRICES = np.linspace(10, 48, 20).round(2)
_LISTED, _RNG = PRICES.tolist(), np.random.default_rng(0)
_DRAWN = {}


def new_counts():
    return [[0] * len(PRICES), [0] * len(PRICES)]


def choose(product, counts_of):
    """A price index. `counts_of` gives offers and sales, and is called for every 64th buyer."""
    if not _DRAWN.get(product):
        offers, sales = np.array(counts_of())
        winners = (PRICES * _RNG.beta(1 + sales, 1 + offers - sales, (8, len(PRICES)))).argmax(
            axis=1
        )
        _DRAWN[product] = winners.tolist() * 8
    return _DRAWN[product].pop()


def quote(arrival, index):
    return {
        "id": arrival["id"],
        "product": arrival["product"],
        "price": _LISTED[index],
        "currency": "USD",
    }


def learn(counts, index, outcome):
    counts[0][index] += 1
    counts[1][index] += outcome["result"] == "bought"
