"""Runs a worker and demo traffic until Ctrl-C. `make stack` starts the servers around it."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

from scripts.programs import ROOT

CATALOG = ROOT / "deploy/catalog.toml"


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    pricer = [sys.executable, "-m", "pricer"]
    commands = [["worker"], ["traffic", "--rate", "100", "--delay", "1", "--silent", "0.3"]]
    running = [
        subprocess.Popen([*pricer, *command, "--catalog", CATALOG], start_new_session=True)
        for command in commands
    ]
    print(
        "Ctrl-C stops everything. In another terminal:\n"
        f"  export PRICER_KAFKA={os.environ['PRICER_KAFKA']} "
        f"PRICER_REDIS={os.environ['PRICER_REDIS']}\n"
        "  .venv/bin/pricer status --catalog deploy/catalog.toml",
        file=sys.stderr,
    )
    try:
        with suppress(KeyboardInterrupt):
            while all(process.poll() is None for process in running):
                time.sleep(0.2)
            sys.exit("A process ended by itself.")
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for process in reversed(running):
            process.terminate()
            process.wait()


if __name__ == "__main__":
    main()
