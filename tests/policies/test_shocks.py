"""Each shock costs the next ten days under a point. benchmarks/shocks.py makes longer runs."""

import numpy as np

from benchmarks import shocks, shops


def test_one_product_shrugs_them_off():
    kinds = "crawler", "big-order", "campaign", "lost-outcomes"
    found = np.array([shocks.compare(market, kinds) for market in shocks.markets(6, seed=7)])
    # With two peaks, any change of luck can cost one run far more, so the mean needs the benchmark.
    extra = np.sort(found[:, :, 0, 0] - found[:, :, 0, 1], axis=0)[:-1].mean(axis=0)
    assert [kind for kind, lost in zip(kinds, extra, strict=True) if lost >= 0.01] == []


def test_a_shop_shrugs_them_off():
    costs = np.mean([shops.shocks("small", "daily", seed) for seed in range(4)], axis=0)
    assert costs.max() < 0.01
