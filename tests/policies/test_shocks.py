"""Each shock costs the next ten days under a point. benchmarks/shocks.py makes longer runs."""

import numpy as np

from benchmarks import shocks, shops


def test_one_product_shrugs_them_off():
    kinds = "crawler", "big-order", "campaign", "lost-outcomes"
    found = np.array([shocks.compare(market, kinds) for market in shocks.markets(6, seed=7)])
    shocked, calm = found[:, :, 0].mean(axis=0).T
    assert dict(zip(kinds, shocked - calm < 0.01, strict=True)) == dict.fromkeys(kinds, True)


def test_a_shop_shrugs_them_off():
    costs = np.mean([shops.shocks("small", "daily", seed) for seed in range(4)], axis=0)
    assert costs.max() < 0.01
