"""What information on a product's slope is worth to the whole shop, in money."""

from math import pi

import numpy as np

from pricer.demand.evidence import Array
from pricer.demand.shop.comparisons import CATEGORY_SWING, SHOP_SWING
from pricer.demand.shop.curve import NET
from pricer.demand.shop.days import Members
from pricer.demand.shop.tree import Belief

_PEAKEDNESS = 1.1  # a net slope that is wrong by e costs e² / (2 · this) of the margin
_NAT = 0.003  # the share of the margin that a nat of evidence on the shop's kind is worth
_MISPRICED_VARIANCE = 0.15  # of the slopes in a shop that is not well priced
_LOOK_AHEAD, _MOST_AHEAD = 0.015, 14  # information on a slope: for each sale to come, and in all


class Worth:
    def __init__(self, belief: Belief, members: Members, sales_to_come: Array) -> None:
        self._belief, self._members, self._sales = belief, members, sales_to_come
        self._stake = stake = sales_to_come * members.worth
        shares = np.bincount(members.category, stake) / (stake.sum() + 1e-12)
        each = belief.of_categories(np.tile(NET, (len(shares), 1))).by_category
        self._of_category = each[members.category]
        self._of_shop = belief.of_categories(np.outer(shares, NET)).of_sum
        self.variance = belief.own_variance + belief.follows**2 * self._of_category  # net slopes'

    def of_tests(self, told: Array, sales_in_turn: Array, on_shelf: Array, ends: Array) -> Array:
        """For each sale. `told` is its information; `ends` are the first and last rises."""
        belief, total = self._belief, self._members.total
        # A category has days of its own, and one that is most of the shop has the shop's too.
        telling = total(sales_in_turn * belief.trust)
        share = on_shelf * telling / (sales_in_turn @ belief.trust)
        trust = belief.trust / (1 + telling * (CATEGORY_SWING**2 + (share * SHOP_SWING) ** 2))
        heard = told * trust[:, None]
        # What all learn in one turn, they need not learn twice.
        crowding = total(sales_in_turn * belief.follows) * self._of_category
        crowding += sales_in_turn * belief.own_variance
        worth = self._to_prices(ends) + self._to_the_verdict()
        gain: Array = worth[:, None] * heard / (1 + crowding[:, None] * heard)
        return gain

    def _to_prices(self, ends: Array) -> Array:
        """Its own and the others', unless that is surely at one end of the list."""
        belief, follows, total = self._belief, self._belief.follows, self._members.total
        to_ends = ends * _PEAKEDNESS - (1 - belief.terms @ NET)
        stake = self._stake * np.diff(_normal_share(to_ends / np.sqrt(self.variance)), axis=0)[0]
        has_category = self._members.category > 0
        relatives = (total(stake * follows**2) - stake * follows**2) * has_category
        strangers = stake.sum() - total(stake) * has_category
        worth: Array = (
            stake * (self.variance + belief.own_hope - belief.own_variance) ** 2
            + relatives * (follows * self._of_category) ** 2
            + strangers * (follows * self._of_shop) ** 2
        )
        return worth / (2 * _PEAKEDNESS)

    def _to_the_verdict(self) -> Array:
        """On whether the shop is well priced. Without this, one unlucky week ends all tests."""
        belief = self._belief
        more = np.minimum(_LOOK_AHEAD * self._sales * belief.trust, _MOST_AHEAD) + 0.01
        sharpness = _MISPRICED_VARIANCE * np.array([belief.known, belief.known + more])
        before, after = (np.log1p(sharpness) - sharpness / (1 + sharpness)) / 2  # nats
        at_stake = belief.well_priced * (1 - belief.well_priced) * self._stake.sum()
        worth: Array = _NAT * at_stake * (after - before) / more
        return worth


def _normal_share(z: Array) -> Array:
    """Below z, to within 0.02."""
    share: Array = (1 + np.tanh(z * (2 / pi) ** 0.5)) / 2
    return share
