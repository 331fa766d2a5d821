"""The operator's controls. Each acts on running workers, and leaves an audit record."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pricer.cli.options import AsJson, Note, StateFile, connected, run
from pricer.cli.stored import product_named
from pricer.errors import InputError, ServiceError
from pricer.settings import Settings

if TYPE_CHECKING:
    from pricer.catalog import Catalog, Product
    from pricer.events import Command

Name = Annotated[str, Argument(help="The product.")]
OneOrAll = Annotated[str | None, Argument(help="The product. Or pass --all.")]
Everything = Annotated[bool, Option("--all", help="Every product.")]


@connected
def pin(
    settings: Settings,
    product: Name,
    price: Annotated[float, Argument(help="A listed price.")],
    state: StateFile = None,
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
        return Pin(found.name, price)

    _for_product(settings, product, command, note, state)


@connected
def unpin(settings: Settings, product: Name, state: StateFile = None, note: Note = "") -> None:
    """Lift a pin."""
    from pricer.events import Pin

    _for_product(settings, product, lambda found: Pin(found.name, None), note, state)


@connected
def pause(
    settings: Settings,
    product: OneOrAll = None,
    everything: Everything = False,
    state: StateFile = None,
    note: Note = "",
) -> None:
    """Quote the list price and stop learning, until `resume`."""
    from pricer.events import Pause

    _for_one_or_all(settings, product, everything, Pause, note, state)


@connected
def resume(
    settings: Settings,
    product: OneOrAll = None,
    everything: Everything = False,
    state: StateFile = None,
    note: Note = "",
) -> None:
    """Undo a `pause` that was given the same product, or --all."""
    from pricer.events import Resume

    _for_one_or_all(settings, product, everything, Resume, note, state)


@connected
def restock(
    settings: Settings,
    product: Name,
    units: Annotated[
        int, Argument(min=-(10**12), max=10**12, help="To add. Write -- -5 to take away.")
    ],
    exactly: Annotated[bool, Option("--set", help="So many are left.")] = False,
    state: StateFile = None,
    note: Note = "",
) -> None:
    """Add to a product's stock, or set it. It stops at zero."""
    from pricer.events import Restock, SetStock, checked_event

    def command(found: "Product") -> "Command":
        if found.stock is None:
            raise InputError(
                f"{product} has no `stock` in the catalog. Add it, and `pricer apply`."
            )
        if exactly:
            return checked_event(SetStock, product=found.name, units=units)
        return Restock(found.name, units)

    _for_product(settings, product, command, note, state)


@connected
def reset(settings: Settings, product: Name, state: StateFile = None, note: Note = "") -> None:
    """Make a product learn afresh. Its sales stay in the books."""
    from pricer.events import Reset

    _for_product(settings, product, lambda found: Reset(found.name), note, state)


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
    settings: Settings,
    product: str | None,
    everything: bool,
    command: Callable[[str | None], "Command"],
    note: str,
    state: Path | None,
) -> None:
    if (product is not None) == everything:
        raise InputError("Name a product, or pass --all.")
    if product is None:
        print(give(settings, lambda _: [command(None)], note, state=state))
    else:
        _for_product(settings, product, lambda found: command(found.name), note, state)


def _for_product(
    settings: Settings,
    name: str,
    command: Callable[["Product"], "Command"],
    note: str,
    state: Path | None,
) -> None:
    print(
        give(settings, lambda catalog: [command(product_named(catalog, name))], note, state=state)
    )


def give(
    settings: Settings,
    commands: Callable[["Catalog"], Sequence["Command"]],
    note: str,
    catalog: "Catalog | None" = None,
    state: Path | None = None,
) -> str:
    """Checks them against the running catalog, records them, and says how far they got."""
    if state:
        from pricer.api.reprice import DailyShop

        shop = DailyShop.load(state)
        shop.command(commands(shop.catalog))
        shop.publish()
        shop.save(state)
        return "Done. Upload the prices again: `pricer reprice` prints them, with no logs too."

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
            if action == "history" or given[1:]:
                own = ("product", "price", "counts")
                detail = {k: v for k, v in detail.items() if k not in own} | {
                    "products": len(given)
                }
            await Registry(services.store).audit(action, detail, note)
            return await send_commands(services, given)

    return "Done." if run(job()) else "Queued: no worker has taken it yet. The next one will."
