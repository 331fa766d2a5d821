"""What the shop's model makes of all the sales so far, for summaries.

The advice that plans follow may be a little older, and depends on when it was made. This does not:
the same sales always give the same figures.
"""

from functools import cached_property

from pricer.catalog import Product
from pricer.engine.advising import advise
from pricer.engine.priors import Relatives
from pricer.engine.shop_lift import gains
from pricer.engine.shop_sales import ShopSales
from pricer.engine.state import Advice, ProductState
from pricer.engine.summarise import summarise
from pricer.engine.summary import Gains, Summary


class Appraisal:
    def __init__(self, products: Relatives) -> None:
        listed = [each for each in products if each[0].list_price]
        self._shop = ShopSales(listed) if listed else None

    def summarise(self, product: Product, state: ProductState) -> Summary:
        advice = self._advice.get(id(state)) if product.can_follow_shop else None
        return summarise(product, state, advice)

    def gains(self) -> Gains:
        return gains(self._shop) if self._shop else Gains()

    @cached_property
    def _advice(self) -> dict[int, Advice]:
        """By the identity of the state, since the `Pricer`s of a category may share a name."""
        if shop := self._shop:
            return dict(zip(map(id, shop.states), advise(shop, shop.end), strict=False))
        return {}
