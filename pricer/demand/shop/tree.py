"""Shares evidence between products, their categories and the shop.

A product's terms are the shop's, plus its category's, plus a slope of its own. All are normal, so
each level can be eliminated in turn. The kinds of shop are weighed by how well they explain the
sales: that is how a well-priced shop is found to be one.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array
from pricer.demand.shop.comparisons import Comparisons
from pricer.demand.shop.curve import CURVATURE, NET, RIVALRY, SLOPE, TERMS
from pricer.demand.shop.prior import OWN_SPREADS, kinds

_SPREAD_DOUBT = 0.4  # of the logarithm of the own slopes' variance, within one kind of shop
_EYE = np.eye(len(TERMS))
_kinds = cache(kinds)


class Variances(NamedTuple):
    by_category: Array
    of_sum: float


class Belief:
    """Arrays lead with the kind of shop, or with the spread of own slopes."""

    def __init__(self, found: Comparisons, category: Array, rough: "Belief | None") -> None:
        (score, information, self.trust, self._bend), prior = found, _kinds()
        self._category, self._count, self._own = category, category.max() + 1, prior.own

        # 1. Eliminate each product's own slope.
        self._link = link = information[:, SLOPE]
        own_room, category_room = rough.room() if rough else (np.ones(1), np.ones(self._count))
        own_prior = OWN_SPREADS[:, None] ** 2 * own_room
        self._variance = 1 / (link[:, SLOPE] + 1 / own_prior)
        self._pull = self._variance * score[:, SLOPE]
        shrunk = self._variance / own_prior
        fit = 0.5 * (self._pull * score[:, SLOPE] + np.log(shrunk)).sum(axis=1)[prior.own]
        outer = link[:, :, None] * link[:, None]
        known = self._sums(information - self._variance[:, :, None, None] * outer)[prior.own]
        told = self._sums(score - self._pull[:, :, None] * link)[prior.own][..., None]

        # 2. Eliminate each category's terms. Products with none have neither those nor rivals.
        category_room[0] = 0
        spread = prior.category[:, None] * category_room[:, None, None]
        place = np.tile(_EYE, (self._count, 1, 1))
        place[0, [SLOPE, RIVALRY], RIVALRY] = -1, 0
        keeps, self._covariance, category_fit = _update(spread, known, told)
        self._inherits = keeps @ place
        shop_known = (place.mT @ known @ self._inherits).sum(axis=1)
        shop_told, mean = (self._inherits.mT @ told).sum(axis=1), prior.mean[..., None]

        # 3. Solve for the shop.
        _, self._shop_covariance, shop_fit = _update(
            prior.shop, shop_known, surprise := shop_told - shop_known @ mean
        )
        fit += category_fit.sum(axis=1) + shop_fit + (mean.mT @ (shop_told + surprise))[:, 0, 0] / 2
        weights = prior.chance * np.exp(fit - fit.max())
        self._weights = weights / weights.sum()
        self.well_priced = float(self._weights @ prior.is_well_priced)  # the chance
        self.known: Array = link[:, SLOPE]  # the information on each product's own slope

        # 4. Back down the tree.
        shop = mean + self._shop_covariance @ surprise
        self._means = (self._inherits @ shop[:, None] + self._covariance @ told)[..., 0]
        by_own = np.eye(len(OWN_SPREADS))[prior.own].T * self._weights
        own_weights, parts = by_own.sum(axis=1), np.tensordot(by_own, self._means, 1)[:, category]
        explained = np.einsum("opt,pt->op", parts, link) / (own_weights[:, None] + 1e-300)
        slopes = self._pull - self._variance * explained
        self.terms: Array = parts.sum(axis=0)
        self.terms[:, SLOPE] += (own := own_weights @ slopes)
        self.own_variance: Array = own_weights @ (self._variance + (slopes - own) ** 2)
        self.terms[:, CURVATURE] += self._bend.pull - (self._bend.link * self.terms).sum(axis=1)
        # What a test is worth goes with the square of the variance.
        self.own_hope: Array = np.sqrt(own_weights @ (self._variance + (slopes - own) ** 2) ** 2)
        self.follows: Array = own_weights @ shrunk  # how far its slope moves with its category's
        self._with_spread = _SPREAD_DOUBT * own * self.follows

    def room(self) -> tuple[Array, Array]:
        """Factors on each product's prior variance, and each category's.

        A slope may well be twice its family's, but not zero. These make a normal prior pull on it
        about as a lognormal one would.
        """
        families = np.tensordot(self._weights, self._means, 1)
        slope, net = self.terms[:, SLOPE].clip(0.4, 5), (families @ NET).clip(0.4, 5)
        family = families[self._category, SLOPE].clip(0.4, 5)
        return np.sqrt(slope**3 * family), np.sqrt(net**3 * np.median(net))

    def of_categories(self, weights: Array) -> Variances:
        """Of each category's terms times these, which are (categories, terms)."""
        nothing = np.zeros((len(OWN_SPREADS), self._count))
        return self._variances(np.tile(weights, (len(OWN_SPREADS), 1, 1)), nothing, nothing)

    def of_products(self, weights: Array) -> Variances:
        """Of the products' terms times these, which are (products, terms)."""
        on_bend = weights[:, CURVATURE]
        weights = weights - on_bend[:, None] * self._bend.link
        on_slope = weights[:, SLOPE]
        passed = weights - (on_slope * self._variance)[:, :, None] * self._link
        own = on_slope * self._pull, on_slope**2 * self._variance + on_bend**2 * self._bend.variance
        each, total = self._variances(self._sums(passed), *map(self._sums, own))
        together = np.bincount(self._category, on_slope * self._with_spread)
        return Variances(each + together**2, total + together.sum() ** 2)

    def _variances(self, weights: Array, own_means: Array, own_variances: Array) -> Variances:
        row = weights[self._own][:, :, None]
        means = (row[:, :, 0] * self._means).sum(axis=2) + own_means[self._own]
        apart = means - self._weights @ means
        alone = (row @ self._covariance @ row.mT)[..., 0, 0] + own_variances[self._own]
        on_shop = (row @ self._inherits)[:, :, 0]
        shared, whole = on_shop @ self._shop_covariance, on_shop.sum(axis=1)
        each = alone + (shared * on_shop).sum(axis=2) + apart**2
        total = (
            alone.sum(axis=1) + (shared.sum(axis=1) * whole).sum(axis=1) + apart.sum(axis=1) ** 2
        )
        return Variances(self._weights @ each, float(self._weights @ total))

    def _sums(self, values: Array) -> Array:
        """By category, along the second axis."""
        sizes = np.bincount(self._category)
        sums = np.zeros((len(values), self._count, *values.shape[2:]))
        sums[:, sizes > 0] = np.add.reduceat(values, (sizes.cumsum() - sizes)[sizes > 0], axis=1)
        return sums


def _update(prior: Array, information: Array, score: Array) -> tuple[Array, Array, Array]:
    """For terms with mean 0: the share of it that stays, their covariance, and the log evidence."""
    keeps = np.linalg.inv(_EYE + prior @ information)
    covariance = keeps @ prior
    fit = (score.mT @ covariance @ score)[..., 0, 0] + np.log(np.linalg.det(keeps))
    return keeps, covariance, fit / 2
