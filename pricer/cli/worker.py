from typing import Annotated

from typer import Option

from pricer.cli.catalogs import own_catalog, report_problems
from pricer.cli.options import CatalogFile, Host, Port, connected, run, stop_signal
from pricer.settings import Settings


@connected
def worker(
    settings: Settings,
    catalog: CatalogFile,
    host: Host = "127.0.0.1",
    port: Port = None,
    partitions: Annotated[
        int | None,
        Option(envvar="PRICER_PARTITIONS", min=1, max=4096, help="For new topics. [default: 12]"),
    ] = None,
    patience: Annotated[
        float,
        Option(envvar="PRICER_PATIENCE", min=15, help="Exit 1 after an outage of so many seconds."),
    ] = 60,
    accept_loss: Annotated[
        bool, Option("--accept-loss", help="Go on although Redis or Kafka has lost something.")
    ] = False,
) -> None:
    """Price the live stream. Run more workers to share the partitions."""
    from pricer.outages import START_SECONDS

    if products := own_catalog(settings, catalog, START_SECONDS):
        report_problems(products)

    from pricer.stream.run import run_worker

    async def job() -> None:
        await run_worker(
            settings,
            products,
            stop_signal(),
            partitions=partitions,
            host=host,
            port=port,
            patience=patience,
            accept_loss=accept_loss,
        )

    run(job())
