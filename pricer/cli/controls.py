"""The operator's controls. Each acts on running workers, and leaves an audit record."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pricer.cli.options import AsJson, connected, run
from pricer.errors import InputError, ServiceError, suggest
from pricer.settings import Settings

if TYPE_CHECKING:
    from pricer.catalog import Catalog, Product
    from pricer.events import Command

Name = Annotated[str, Argument(help="The product.")]
OneOrAll = Annotated[str | None, Argument(help="The product. Or pass --all.")]
Everything = Annotated[bool, Option("--all", help="Every product.")]
Note = Annotated[str, Option(help="Why, for the audit trail.")]


@connected
def pin(
    settings: Settings,
    product: Name,
    price: Annotated[float, Argument(help="A listed price.")],
    note: Note = "",
) -> None:
    """Offer everyone one price, until `unpin`."""
    from pricer.events import Pin

    def command(found: "Product") -> Pin:
        allowed = [found.currency.major(each) for each in found.prices]
        if price not in allowed:
            raise InputError(
                f"{price:g} is not among the prices that {product} may have: {allowed}."
            )
        return Pin(product, price)

    _for_product(settings, product, command, note)


@connected
def unpin(settings: Settings, product: Name, note: Note = "") -> None:
    """Lift a pin."""
    from pricer.events import Pin

    _for_product(settings, product, lambda _: Pin(product, None), note)


@connected
def pause(
    settings: Settings, product: OneOrAll = None, everything: Everything = False, note: Note = ""
) -> None:
    """Quote the list price and stop learning, until `resume`."""
    from pricer.events import Pause

    _for_one_or_all(settings, product, everything, Pause(product), note)


@connected
def resume(
    settings: Settings, product: OneOrAll = None, everything: Everything = False, note: Note = ""
) -> None:
    """Undo a `pause` that was given the same product, or --all."""
    from pricer.events import Resume

    _for_one_or_all(settings, product, everything, Resume(product), note)


@connected
def restock(
    settings: Settings,
    product: Name,
    units: Annotated[
        int, Argument(min=-(10**12), max=10**12, help="To add. Write -- -5 to take away.")
    ],
    note: Note = "",
) -> None:
    """Add to a product's stock."""
    from pricer.events import Restock

    def command(found: "Product") -> Restock:
        if found.stock is None:
            raise InputError(
                f"{product} has no `stock` in the catalog. Add it, and `pricer apply`."
            )
        return Restock(product, units)

    _for_product(settings, product, command, note)


@connected
def reset(settings: Settings, product: Name, note: Note = "") -> None:
    """Make a product learn afresh. Its sales stay in the books."""
    from pricer.events import Reset

    _for_product(settings, product, lambda _: Reset(product), note)


@connected
def audit(
    settings: Settings,
    last: Annotated[int, Option(min=0, help="How many records; 0 is all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Show who used which control, and when."""
    from msgspec import json

    from pricer.cli import views
    from pricer.storage.registry import Registry
    from pricer.storage.store import open_store
    from pricer.storage.stored import AuditRecord

    async def job() -> list[AuditRecord]:
        async with open_store(settings) as store:
            return await Registry(store).trail(last)

    records = run(job())
    if as_json:
        views.print_json({"records": records})
    else:
        rows = [(r.time, r.by, r.action, json.encode(r.detail).decode(), r.note) for r in records]
        views.out.print(
            views.table(("Time", "By", "Action", "Detail", "Note"), rows, text_columns=5)
        )


def _for_one_or_all(
    settings: Settings, product: str | None, everything: bool, command: "Command", note: str
) -> None:
    if (product is not None) == everything:
        raise InputError("Name a product, or pass --all.")
    if product is None:
        print(give(settings, lambda _: [command], note))
    else:
        _for_product(settings, product, lambda _: command, note)


def _for_product(
    settings: Settings, name: str, command: Callable[["Product"], "Command"], note: str
) -> None:
    def commands(catalog: "Catalog") -> "list[Command]":
        if name not in catalog.products:
            raise InputError(f"There is no product {name!r}. {suggest(name, catalog.products)}")
        return [command(catalog.products[name])]

    print(give(settings, commands, note))


def give(
    settings: Settings,
    commands: Callable[["Catalog"], Sequence["Command"]],
    note: str,
    catalog: "Catalog | None" = None,
) -> str:
    """Checks them against the running catalog, records them, and says how far they got."""
    from msgspec import to_builtins

    from pricer.storage.registry import Registry
    from pricer.storage.store import open_store
    from pricer.stream.commands import send_commands
    from pricer.stream.services import open_services

    async def job() -> bool:
        async with open_store(settings) as store:
            running = catalog or await Registry(store).in_force()
        if running is None:
            raise ServiceError(f"No worker has run in the namespace {settings.namespace} yet.")
        given = commands(running)
        async with open_services(settings, running.currency) as services:
            detail = to_builtins(given[0])
            action = detail.pop("type")
            await Registry(services.store).audit(
                action, detail if action != "history" else {"products": len(given)}, note
            )
            return await send_commands(services, given)

    return "Done." if run(job()) else "Queued: no worker has taken it yet. The next one will."
