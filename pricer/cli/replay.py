from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pricer.cli.log_options import reads_a_log
from pricer.cli.options import AsJson, Policies, ReportFile, Seed, connected, read_prices, run
from pricer.errors import InputError
from pricer.settings import Settings

if TYPE_CHECKING:
    from pricer.catalog import Catalog
    from pricer.logs.model import Reading
    from pricer.logs.table import Dialect


@connected
@reads_a_log
def replay(
    settings: Settings,
    dialect: "Dialect",
    files: Annotated[
        list[Path] | None, Argument(help="CSV, TSV, JSON Lines or Parquet, maybe gzipped.")
    ] = None,
    from_kafka: Annotated[
        bool, Option("--from-kafka", help="Read the pricer's own topics instead of a file.")
    ] = False,
    since: Annotated[str | None, Option(help="With --from-kafka: a time, or 7d for ago.")] = None,
    until: Annotated[str | None, Option(help="With --from-kafka: a time, or 1h for ago.")] = None,
    random: Annotated[bool, Option("--random", help="The log's prices were random.")] = False,
    policy: Policies = None,
    prices: Annotated[str | None, Option(help="To value: 39,49,59 or MIN:MAX:STEP.")] = None,
    cost: Annotated[float | None, Option(min=0, max=1e10, help="Of one unit: seek margin.")] = None,
    catalog: Annotated[Path | None, Option(help="Take costs and rules from this catalog.")] = None,
    write_catalog: Annotated[Path | None, Option(help="Also write a starting catalog.")] = None,
    seed: Seed = 0,
    report: ReportFile = None,
    as_json: AsJson = False,
) -> None:
    """What would we have earned, and at what price? Answers from a log, with no servers."""
    from pricer.catalog.file import load_catalog
    from pricer.cli import views
    from pricer.engine.summary import whole_shop
    from pricer.evaluate.comparison import read_policy
    from pricer.evaluate.replay.analysis import analyse
    from pricer.evaluate.replay.answer import Question
    from pricer.logs.read import read_log

    if bool(files) == from_kafka or ((since or until) and not from_kafka):
        raise InputError("Give a file, or else --from-kafka, maybe with --since and --until.")
    if write_catalog and write_catalog.exists():
        raise InputError(f"{write_catalog} exists. Move it, or choose another name.")
    for name in policy or ():
        read_policy(name, 2)
    loaded = load_catalog(catalog) if catalog else None
    question = Question(
        policy or [], read_prices(prices) if prices else None, cost, random, loaded, seed
    )
    with views.progress("Reading", None):
        reading = (
            read_log(files, dialect, loaded)
            if files
            else _own_topics(settings, loaded, since, until)
        )
    answers = []
    with views.progress("Products", len(reading.products)) as advance:
        for answer in analyse(reading, question):
            answers.append(answer)
            advance()

    if as_json:
        shop = whole_shop([answer.summary for answer in answers], loaded.products if loaded else {})
        products = [answer.as_dict() for answer in answers]
        views.print_json(
            shop | {"products": products, "kind": reading.kind, "notes": reading.notes}
        )
    else:
        views.out.print(views.replayed(answers, reading.notes))
    if report:
        from pricer.evaluate.report import page
        from pricer.evaluate.report.replay import replay_page

        title = f"Prices in {files[0].name}" if files else "Prices in the pricer's own log"
        page.write(report, title, replay_page(answers, reading.notes))
    if write_catalog:
        from pricer.evaluate.replay.starting import catalog_text

        try:
            with write_catalog.open("x", encoding="utf-8") as file:
                file.write(catalog_text(reading, cost, question.prices))
        except OSError as error:
            raise InputError(f"{write_catalog}: {error.strerror}.") from None


def _own_topics(
    settings: Settings, catalog: "Catalog | None", since: str | None, until: str | None
) -> "Reading":
    from pricer.logs.read import read_own
    from pricer.stream.reread import read_period
    from pricer.times import time_or_ago, wall_clock

    end = min(time_or_ago(until), wall_clock()) if until else wall_clock()
    return read_own(
        run(read_period(settings, time_or_ago(since) if since else 0, end)), catalog, end
    )
