"""The shop's side: asking for quotes and reporting outcomes."""

from pricer.storefront.client import Storefront

__all__ = ["Storefront"]
