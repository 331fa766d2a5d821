"""Options that several commands share."""

import functools
import os
from collections.abc import Callable, Coroutine
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Option

from pricer.errors import InputError, ServiceError
from pricer.settings import Settings, variable_for

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

CatalogFile = Annotated[
    Path, Option("--catalog", envvar="PRICER_CATALOG", help="The products and their prices (TOML).")
]
AnyCatalogFile = Annotated[
    Path | None,
    Option("--catalog", envvar="PRICER_CATALOG", help="Used until one has been applied."),
]
StateFile = Annotated[
    Path | None, Option("--state", help="From `pricer reprice`, in place of Redis.")
]
Note = Annotated[str, Option(help="Why, for the audit trail.")]
Confirmed = Annotated[
    bool,
    Option("--yes", "--confirm", help="Go on, though it looks like a slip."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same random draws.")]
Host = Annotated[str, Option(envvar="PRICER_HOST", help="The address to listen on.")]
Port = Annotated[
    int | None,
    Option(
        envvar="PRICER_PORT", min=0, max=65535, help="For /metrics. [default: first free from 9400]"
    ),
]
Policies = Annotated[
    list[str] | None,
    Option("--policy", help="A policy, like thompson or 'etc(trials=50)'. Repeat for several."),
]
Prices = Annotated[str | None, Option(help="Like 39,49,59 or MIN:MAX:STEP. [default: about 20]")]
Cost = Annotated[
    float, Option(min=0, max=1e12, help="Of one unit. With it, margin is what counts.")
]


def html_file(path: Path | None) -> Path | None:
    """So that a slip cannot write the page over a log."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: give a name that ends in .html.")
    return path


ReportFile = Annotated[
    Path | None, Option("--report", callback=html_file, help="Also write this HTML page.")
]

_CONNECTION = {
    "kafka": "Brokers, as host:port.",
    "redis": "A redis:// or rediss:// URL.",
    "namespace": "Names the topics, the consumer group and the Redis keys.",
    "topic_names": "Other names for topics, like arrivals=shop.views,outcomes=shop.orders.",
    "kafka_tls": "on, off, or auto: on with a username, a CA file or a certificate.",
    "kafka_ca_file": "Whom to trust, instead of the system's authorities.",
    "kafka_cert_file": "A client certificate and its key, in one PEM file.",
    "kafka_username": "Turns SASL on.",
    "kafka_mechanism": "SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN.",
    "kafka_password_file": "Or set PRICER_KAFKA_PASSWORD.",
    "redis_ca_file": "Whom to trust, with a rediss:// URL.",
    "redis_password_file": "Or set PRICER_REDIS_PASSWORD.",
}


def read_prices(text: str) -> list[float]:
    from pricer.catalog import Section, parse_product
    from pricer.money import Currency

    try:
        numbers = [float(part) for part in text.replace(":", ",").split(",")]
        prices = dict(zip(("min", "max", "step"), numbers, strict=True)) if ":" in text else numbers
    except ValueError:
        raise InputError(f"--prices {text}: write 39,49,59 or MIN:MAX:STEP.") from None
    finest = Currency("---", 4)
    product = parse_product("", Section({"prices": prices}, "--"), finest)
    return [finest.major(price) for price in product.prices]


def with_options(
    command: Callable[..., Any], name: str, options: list[Parameter], build: Callable[..., Any]
) -> Callable[..., Any]:
    """Typer has no option groups: swap one parameter for the options that `build` makes it from."""

    @functools.wraps(command)
    def expanded(**given: Any) -> None:
        built = build(**{option.name: given.pop(option.name) for option in options})
        command(**{name: built}, **given)

    own = [each for each in signature(command).parameters.values() if each.name != name]
    parameters = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in own + options]
    expanded.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {each.name: each.annotation for each in parameters}
    return expanded


def connected(command: Callable[..., Any]) -> Callable[..., Any]:
    """Turn a command's `settings` parameter into the connection options."""

    def build(**flags: str) -> Settings:
        # Passwords have no flags, since other users of the machine can read those.
        given = {variable_for(name): value for name, value in flags.items()}
        return Settings.from_variables({**os.environ, **given})

    options = [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=getattr(Settings, name),
            annotation=Annotated[str, Option(envvar=variable_for(name), help=help)],
        )
        for name, help in _CONNECTION.items()
    ]
    return with_options(command, "settings", options, build)


def stop_signal() -> "asyncio.Event":
    """Set on Ctrl-C or SIGTERM."""
    import asyncio
    import signal

    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for signum in (signal.SIGINT, signal.SIGTERM):
        try:
            loop.add_signal_handler(signum, stop.set)
        except NotImplementedError:  # on Windows
            signal.signal(signum, lambda *_: loop.call_soon_threadsafe(stop.set))
    return stop


def run(job: Coroutine[Any, Any, T]) -> T:
    """Run a command's async part, naming any server that fails under it."""
    from aiokafka.errors import KafkaError
    from redis.exceptions import RedisClusterException, RedisError

    from pricer.outages import explain

    try:
        from uvloop import new_event_loop
    except ImportError:  # it has no Windows build
        from asyncio import new_event_loop  # type: ignore[assignment]

    # Not `uvloop.run`: on the way out it waits for tasks that an outage can hold for ever.
    try:
        return new_event_loop().run_until_complete(job)
    except* KafkaError as failed:
        raise ServiceError(f"Kafka failed: {explain(failed.exceptions[0])}.") from None
    except* TimeoutError:
        raise ServiceError("Kafka or Redis stopped answering.") from None
    except* (RedisError, RedisClusterException) as failed:
        raise ServiceError(f"Redis failed: {explain(failed.exceptions[0])}.") from None
