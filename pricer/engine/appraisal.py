"""What the shop's model makes of all the sales so far, for summaries.

The advice that plans follow may be a little older, and depends on when it was made. This does not:
the same sales always give the same figures.
"""

from functools import cached_property

from pricer.catalog import Product
from pricer.demand.evidence import Array
from pricer.engine.advising import advise
from pricer.engine.at_list import between
from pricer.engine.priors import Relatives
from pricer.engine.shop_lift import gains
from pricer.engine.shop_sales import ShopSales
from pricer.engine.state import NEVER, Advice, ProductState
from pricer.engine.summarise import summarise
from pricer.engine.summary import Gains, Summary


class Appraisal:
    def __init__(self, products: Relatives) -> None:
        listed = [each for each in products if each[0].list_price]
        self.sales = ShopSales(listed) if listed else None
        self._figures: dict[tuple[int, int], Array] = {}  # by period

    def advice(self, product: Product, state: ProductState) -> Advice | None:
        return self._advice.get(id(state)) if product.can_follow_shop else None

    def summarise(self, product: Product, state: ProductState) -> Summary:
        return summarise(product, state, self.advice(product, state))

    def gains(self, since: int = 0, until: int = NEVER) -> Gains:
        """A holdout is only measured from the start."""
        if not self.sales:
            return Gains()
        return gains(self.sales, self._between(since, until), (since, until) == (0, NEVER))

    def extra_margins(self, since: int, until: int) -> dict[str, float]:
        """By product, in minor units."""
        if not self.sales:
            return {}
        earned, would, *_ = self._between(since, until)
        names = (product.name for product in self.sales.products)
        return dict(zip(names, (earned - would).tolist(), strict=True))

    def _between(self, since: int, until: int) -> Array:
        assert self.sales
        if (since, until) not in self._figures:
            self._figures[since, until] = between(self.sales, since, until)
        return self._figures[since, until]

    @cached_property
    def _advice(self) -> dict[int, Advice]:
        """By the identity of the state, since the `Pricer`s of a category may share a name."""
        if shop := self.sales:
            return dict(zip(map(id, shop.states), advise(shop, shop.end), strict=False))
        return {}
