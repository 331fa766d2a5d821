"""One model of demand for all of a shop's products. docs/shop.md has its equations."""
