import gc
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from pricer.cli.options import AnyCatalogFile, AsJson, StateFile, connected
from pricer.cli.stored import in_category, product_named, read_shop
from pricer.errors import InputError, plain
from pricer.settings import Settings
from pricer.times import time_or_ago, with_its_day

if TYPE_CHECKING:
    from pricer.engine.standing import Standing
    from pricer.evaluate.overview.results import Line, Results

Since = Annotated[
    str | None, Option(help="A date, or this long ago, like 7d. [default: the start]")
]
Until = Annotated[str | None, Option(help="The last day, likewise.")]

_MOST_IN_DETAIL = 20


@connected
def status(
    settings: Settings,
    product: Annotated[str | None, Argument(help="Explain this product's price.")] = None,
    since: Since = None,
    until: Until = None,
    category: Annotated[str | None, Option(help="Only this one.")] = None,
    sort: Annotated[
        Literal["gain", "loss", "revenue", "margin", "units", "name"] | None,
        Option(help="The products' order. [default: gain]"),
    ] = None,
    top: Annotated[int, Option(min=0, help="How many products and categories; 0 is all.")] = 10,
    state: StateFile = None,
    catalog: AnyCatalogFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the shop's revenue, margin and lift, and what needs a look."""
    from pricer.cli import views
    from pricer.engine.explain import explain, why_this_price
    from pricer.evaluate.overview.results import Results

    gc.disable()  # nearly everything that it makes is needed to the end
    shop = read_shop(settings, state, catalog)
    results = Results(shop, *period(since, until, shop))
    places = {each.name: at for at, (each, _) in enumerate(results.members)}
    if category is not None:
        in_category(shop.catalog, category)
    lines, words = results.sorted_lines(sort or "gain", category), list[str]()
    if product is not None:
        at = places[(found := product_named(shop.catalog, product)).name]
        lines, own = [line := results.lines[at]], shop.state_of(found)
        words += explain(found, results.summary(at), shop.paused)
        if line.reason == "promotion" and line.price:
            price = found.currency.minor(line.price)
            words[:-1] = why_this_price(found, own, price, line.reason, None, shop.now)
    in_order = [places[line.product] for line in lines]
    if as_json:
        report = _as_json(results, in_order if sort else sorted(in_order), lines, category)
        views.print_json(report | ({"explanation": words} if product else {}))
        return
    if product is not None:
        views.out.print(*map(plain, words), "", sep="\n")
        if since or until:
            views.out.print(views.one_line(results, lines[0]))
    else:
        views.out.print(views.overview(results, lines, category, top))
    if len(lines) <= _MOST_IN_DETAIL and not (since or until):
        views.out.print(views.summaries([results.summary(at) for at in sorted(in_order)]))
    views.out.print(*views.inputs(shop), sep="\n")


def period(since: str | None, until: str | None, shop: "Standing") -> tuple[int, int]:
    from pricer.engine.state import NEVER

    now, day = shop.now, next(iter(shop.catalog.products.values())).day
    start = time_or_ago(since, now) if since else 0
    if since and since[-1].islower():  # the last 7 days are today and the 6 before
        start = min(start + day, now)
    if start > now:
        raise InputError(f"--since {since} has not come yet.")
    end = with_its_day(until, time_or_ago(until, now)) if until else NEVER
    if end <= start:
        raise InputError("--until is before --since.")
    return max(start, 0), end


def _as_json(
    results: "Results", places: list[int], lines: "list[Line]", category: str | None
) -> dict[str, Any]:
    from pricer.cli import views
    from pricer.engine.summary import whole_shop
    from pricer.evaluate.overview.concerns import concerns

    shop, summaries, (whole, categories) = results.shop, [], results.totals
    with views.progress("Products", len(places)) as advance:
        for at in places:
            summaries.append(results.summary(at))
            advance()
    return whole_shop(summaries, shop.catalog.products, results.appraisal.gains()) | {
        "period": {
            "shop": whole,
            "categories": [each for each in categories if category in (None, each.name)],
            "products": lines,
        },
        "needs_a_look": concerns(results, category),
        "paused": shop.paused,
        **({"inputs": shop.inputs} if shop.inputs else {}),
        **({"sources": shop.sources} if shop.sources else {}),
        **({"catalog_refused": shop.refusal} if shop.refusal else {}),
    }
