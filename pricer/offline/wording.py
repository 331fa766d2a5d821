"""Numbers as the terminal and the reports both write them."""

from pricer.engine.summary import Interval


def amount(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.2f}" if round(value, 2) == value else f"{value:,.6f}".rstrip("0")


def percent_range(interval: Interval, decimals: int = 2) -> str:
    return f"{interval.low:.{decimals}%} to {interval.high:.{decimals}%}"
