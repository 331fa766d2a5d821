"""Price lists with their exact buy probabilities."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from pricer.catalog import MAX_PRICES
from pricer.demand.evidence import Array
from pricer.errors import InputError


class Curve(Struct):
    prices: Annotated[list[Annotated[float, Meta(gt=0)]], Meta(min_length=1, max_length=MAX_PRICES)]
    buy_probability: list[Annotated[float, Meta(ge=0, le=1)]]
    name: str = "curve"

    def __post_init__(self) -> None:
        if len(self.prices) != len(self.buy_probability):
            raise ValueError("Give one `buy_probability` for each price")
        if any(low >= high for low, high in pairwise(self.prices)):
            raise ValueError("List each of the `prices` once, lowest first")

    def demand(self, prices: Array) -> Array:
        """Between and beyond the listed prices too, for when valuations shift."""
        places, logs = np.log(self.prices), np.log(np.maximum(self.buy_probability, 1e-300))
        tail = min(
            (logs[-1] - logs[len(logs) // 2 - 1])
            / (places[-1] - places[len(logs) // 2 - 1] + 1e-9),
            -1.5,
        )
        beyond = np.maximum(np.log(prices) - places[-1], 0)
        shares: Array = np.interp(prices, self.prices, self.buy_probability) * np.exp(tail * beyond)
        return shares


def read_curves(path: Path) -> list[Curve]:
    """A JSON file with one curve, or a list of them."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        found = msgspec.json.decode(text, type=Curve | Annotated[list[Curve], Meta(min_length=1)])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}.") from None
    return found if isinstance(found, list) else [found]
