"""What each category's products have shown together."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pricer.catalog import Product
from pricer.demand.evidence import CategoryPrior
from pricer.demand.sharing import learn_prior
from pricer.engine import evidence as counts
from pricer.engine.state import ProductState

Relatives = Sequence[tuple[Product, ProductState]]


class Learned(NamedTuple):
    offers: float = 0  # that it was learned from
    prior: CategoryPrior | None = None


class CategoryPriors:
    """Given `members`, it learns as it is asked. A worker calls `learn` in the background."""

    def __init__(self, members: Callable[[str], Relatives] | None = None) -> None:
        self.learned: dict[str, Learned] = {}
        self._members = members

    def get(self, category: str) -> CategoryPrior | None:
        if self._members:
            self.learn(category, self._members(category))
        return self.learned.get(category, Learned()).prior

    def learn(self, category: str, members: Relatives) -> None:
        """Once the evidence has grown, or a reset has shrunk it."""
        offers = sum(each.evidence_size() for _, state in members for each in state.family())
        before = self.learned.get(category, Learned()).offers
        if offers > 1.15 * before + 8 or offers < 0.85 * before:
            self.learned[category] = Learned(offers, prior_of(members))


def prior_of(members: Relatives) -> CategoryPrior | None:
    """Each product and each of its segments is one member of the family."""
    return learn_prior(
        counts.of_state(each, product.prices, product.cost, product.currency.scale)
        for product, state in members
        for each in state.family()
        if each.evidence_size()
    )
