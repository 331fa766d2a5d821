"""Options for reading a log, shared by the commands that take one."""

from collections.abc import Callable
from inspect import signature
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from pricer.cli.options import with_options

if TYPE_CHECKING:
    from pricer.logs.table import Dialect

DecimalMark = Annotated[
    Literal[".", ","] | None, Option(help="The decimal mark, if the file leaves it open.")
]


def _dialect(
    column: Annotated[
        list[str] | None,
        Option(
            help="ROLE=NAME for an unusual heading. Roles: product, price, bought, valuation, "
            "offers, sales, refusals, quantity, probability, time, event, buyer, order, status."
        ),
    ] = None,
    decimal: DecimalMark = None,
    dates: Annotated[
        Literal["day-first", "month-first"] | None, Option(help="If the file leaves it open.")
    ] = None,
    round_to: Annotated[
        float | None, Option(min=1e-6, help="Group prices to the nearest multiple of this.")
    ] = None,
) -> "Dialect":
    from pricer.logs.columns import parse_mapping
    from pricer.logs.table import Dialect

    return Dialect(parse_mapping(column or ()), decimal, dates, round_to)


def reads_a_log(command: Callable[..., Any]) -> Callable[..., Any]:
    """Turn a command's `dialect` parameter into those options."""
    return with_options(command, "dialect", list(signature(_dialect).parameters.values()), _dialect)
