"""A log once it has been read, whatever its form."""

from dataclasses import dataclass, field
from typing import Literal

from pricer.catalog import Catalog
from pricer.demand.evidence import Array
from pricer.engine.state import ProductState
from pricer.errors import InputError
from pricer.money import Currency

Kind = Literal["valuations", "offers", "counts", "sales", "events", "pricer"]

UNNAMED = "product"


@dataclass(slots=True)
class Offers:
    """One entry for each, in time order if there are times. Money is in major units."""

    prices: Array
    sold: Array
    units: Array  # after refunds
    revenue: Array
    probabilities: Array | None = None


@dataclass(slots=True)
class ProductLog:
    name: str
    state: ProductState = field(default_factory=ProductState)
    offers: Offers | None = None
    valuations: Array | None = None
    times: Array | None = None  # of the offers or the valuations


@dataclass(slots=True)
class Reading:
    kind: Kind
    currency: Currency
    products: list[ProductLog]
    notes: list[str] = field(default_factory=list)
    named: bool = True  # false if the log has no product column

    def check_products(self, catalog: Catalog) -> None:
        for log in self.products if self.named else ():
            if log.name not in catalog.products:
                raise InputError(f"The log has the product {log.name!r}. Add it to the catalog.")
