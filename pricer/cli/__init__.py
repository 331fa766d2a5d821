"""The `pricer` command. Each subcommand imports its own heavy parts, so that --help is quick."""

import gc
import logging
import os
import sys
import traceback

import typer

from pricer.cli import (
    backup,
    catalogs,
    controls,
    dead_letters,
    demo,
    gateway,
    history,
    init,
    prices,
    promote,
    replay,
    report,
    simulate,
    status,
    traffic,
    warm_start,
    worker,
)
from pricer.errors import InputError, ServiceError, escaped

app = typer.Typer(
    help="Learn the price that earns most from who buys and who does not.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    init.init,
    prices.reprice,
    prices.prices,
    simulate.simulate,
    replay.replay,
    worker.worker,
    gateway.gateway,
    status.status,
    report.report,
    history.history,
    promote.promote,
    catalogs.check,
    catalogs.apply,
    controls.pin,
    controls.unpin,
    controls.pause,
    controls.resume,
    controls.restock,
    controls.reset,
    controls.audit,
    traffic.traffic,
    traffic.rehearse,
    warm_start.warm_start,
    dead_letters.dead_letters,
    backup.export,
    backup.import_,
    backup.rebuild,
    backup.repartition,
):
    app.command(command.__name__.strip("_").replace("_", "-"))(command)


def _as_text(record: logging.LogRecord) -> bool:
    record.msg, record.args = escaped(record.getMessage()), None
    return True


def main() -> None:
    # The matrices are small, so more threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(20_000)  # or a fifth of start-up goes on collecting while modules load
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s %(levelname)s %(message)s")
    for handler in logging.getLogger().handlers:
        handler.addFilter(_as_text)
    logging.getLogger("pricer").setLevel(logging.INFO)
    for noisy in ("aiokafka", "asyncio"):  # they log each retry; we log what it means
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    code: object = 1
    try:
        app(prog_name="pricer")
    except SystemExit as finished:
        code = finished.code
    except (InputError, ServiceError) as error:
        print(f"pricer: {escaped(str(error))}", file=sys.stderr)
        code = 2 if isinstance(error, InputError) else 1
    except BaseException:  # even a stray cancellation must reach the exit below
        traceback.print_exc()
    if "faust" in sys.modules:
        # Faust's consumer thread is not a daemon, and never ends while the broker is down.
        sys.stderr.flush()
        os._exit(code if isinstance(code, int) else 1)
    raise SystemExit(code)
