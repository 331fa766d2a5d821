"""A whole shop as it was last stored, for those who only look."""

from collections import Counter
from dataclasses import dataclass, field

from pricer.catalog import Catalog, Product
from pricer.catalog.changes import risks
from pricer.engine.snapshot import Inputs
from pricer.engine.state import ProductState
from pricer.times import DAY

_LONGEST_LAG = 31 * DAY


@dataclass
class Standing:
    catalog: Catalog  # the one in force
    now: int
    states: dict[str, ProductState] = field(default_factory=dict)
    paused: bool = False
    # Of workers.
    inputs: Inputs | None = None
    watermark: int = 0  # of the partition that is furthest behind
    refusal: str | None = None  # why they cannot use the catalog applied last
    sources: dict[str, Counter[str]] = field(default_factory=dict)

    def state_of(self, product: Product) -> ProductState:
        return self.states.get(product.name) or self.states.setdefault(product.name, ProductState())

    def risks(self, edited: Catalog) -> list[str]:
        listed = {name: state.shelf_list_price for name, state in self.states.items()}
        return risks(self.catalog, edited, listed)

    def everything(self) -> list[tuple[Product, ProductState]]:
        return [(product, self.state_of(product)) for product in self.catalog.products.values()]


def calendar_time(logs_end: int, wall_clock: int) -> int:
    """A shop that lives in a file keeps its logs' time. If those are recent, it is really now."""
    is_live = not logs_end or wall_clock < logs_end + _LONGEST_LAG
    return max(logs_end, wall_clock) if is_live else logs_end
