"""Products, prices and rules, validated once."""

from pricer.catalog.model import MAX_PRICES, Catalog, Product
from pricer.catalog.parse import USUAL_PRODUCT, parse_catalog, parse_currency, parse_product
from pricer.catalog.section import Section, optional, whole

__all__ = [
    "MAX_PRICES",
    "USUAL_PRODUCT",
    "Catalog",
    "Product",
    "Section",
    "optional",
    "parse_catalog",
    "parse_currency",
    "parse_product",
    "whole",
]
