"""A small simulated shop, priced by the same engine as a live one."""

from collections.abc import Iterator
from itertools import starmap

import numpy as np

from pricer.catalog import parse_catalog
from pricer.engine.appraisal import Appraisal
from pricer.engine.snapshot import Changes
from pricer.engine.step import Batch, Engine, Outputs
from pricer.engine.summary import Summary
from pricer.evaluate.markets import Market, named_market
from pricer.events import Arrival, Envelope, Outcome, Record

_SHOP = {
    "headphones": ({"min": 49, "max": 139, "step": 10}, "lognormal:112:0.3"),
    "kettle": ({"min": 19.99, "max": 64.99, "step": 5}, "normal:39:0.3"),
    "backpack": ({"min": 30, "max": 120, "step": 10}, "two-segments:75:0.4"),
}
_BUYERS_PER_STEP = 30
_STEP_MS = 1000


class DemoShop:
    def __init__(self, policy: str, seed: int) -> None:
        products = {name: {"prices": prices} for name, (prices, _) in _SHOP.items()}
        self.catalog = parse_catalog(
            {
                "seed": seed,
                "defaults": {"policy": policy, "remember": "1m", "refund_window": "0s"},
                "products": products,
            }
        )
        self._markets: dict[str, Market] = {
            name: named_market(market, [1]) for name, (_, market) in _SHOP.items()
        }
        self.engine = Engine(self.catalog)
        self._rng = np.random.default_rng(seed)
        self._answers: list[tuple[Outcome, Envelope]] = []
        self._now = self._served = 0

    def serve(self, buyers: int) -> Iterator[tuple[Batch, Outputs, Changes]]:
        """Price this many more buyers. Each answers in the step after their quote."""
        names, last = list(_SHOP), self._served + buyers
        valuations = {n: iter(m.valuations(buyers, self._rng)) for n, m in self._markets.items()}
        while self._served < last or self._answers:
            self._now += _STEP_MS
            ids = range(self._served, min(self._served + _BUYERS_PER_STEP, last))
            self._served += len(ids)
            sent = Record(timestamp=self._now)
            arrivals = [(Arrival(str(id), names[id % len(names)]), sent) for id in ids]
            batch = Batch(self._now, arrivals, self._answers, self._now, self._now)
            outputs, changes = self.engine.step(batch), self.engine.products.take_changes()
            self._answers = [
                (Outcome(quote.id, quote.product, "bought" if buys else "declined"), sent)
                for quote in outputs.quotes
                for buys in [next(valuations[quote.product]) >= quote.price]
            ]
            yield batch, outputs, changes

    def summaries(self) -> list[Summary]:
        products, join = self.catalog.products, self.engine.products.join
        shop = [(product, join(name).state) for name, product in products.items()]
        return list(starmap(Appraisal(shop).summarise, shop))

    def truth(self, name: str) -> tuple[float, float]:
        """The best price and what it earns from each buyer. The engine never sees these."""
        prices = np.array(self.catalog.products[name].prices) / self.catalog.currency.scale
        earned = prices * self._markets[name].demand(prices)
        return float(prices[earned.argmax()]), float(earned.max())
