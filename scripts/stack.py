"""Runs a worker, demo traffic and monitoring until Ctrl-C. `make stack` adds Kafka and Redis."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

from scripts.monitoring import Grafana, Prometheus
from scripts.programs import ROOT
from scripts.workers import Worker

CATALOG = ROOT / "deploy/catalog.toml"
TRAFFIC = "-m pricer traffic --rate 100 --delay 1 --silent 0.3 --catalog".split()

signal.signal(signal.SIGTERM, signal.default_int_handler)
with suppress(KeyboardInterrupt), ExitStack() as stack:
    worker = stack.enter_context(Worker(CATALOG, {}))
    prometheus = stack.enter_context(Prometheus([worker.port]))
    grafana = "not on PATH"
    if binary := shutil.which("grafana"):
        grafana = stack.enter_context(Grafana(binary, prometheus)).url
    traffic = subprocess.Popen([sys.executable, *TRAFFIC, CATALOG], start_new_session=True)
    stack.callback(traffic.kill)
    # Ctrl-C comes twice: from the terminal, and passed on by scripts/with-servers.
    stack.callback(signal.signal, signal.SIGINT, signal.SIG_IGN)
    print(
        f"Metrics     http://127.0.0.1:{worker.port}/metrics\n"
        f"Prometheus  {prometheus.url}\n"
        f"Grafana     {grafana}\n"
        "Ctrl-C stops everything. In another terminal:\n"
        f"  export PRICER_KAFKA={os.environ['PRICER_KAFKA']}\n"
        f"  export PRICER_REDIS={os.environ['PRICER_REDIS']}\n"
        "  .venv/bin/pricer status --catalog deploy/catalog.toml",
        flush=True,
    )
    worker.process.wait()
    sys.exit(f"The worker ended:\n{worker.log()}")
