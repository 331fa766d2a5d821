"""Products, prices and rules, validated once."""

from pricer.catalog.model import MAX_PRICES, Catalog, Product
from pricer.catalog.parse import parse_catalog, parse_currency, parse_product
from pricer.catalog.table import Table, optional, whole

__all__ = [
    "MAX_PRICES",
    "Catalog",
    "Product",
    "Table",
    "optional",
    "parse_catalog",
    "parse_currency",
    "parse_product",
    "whole",
]
