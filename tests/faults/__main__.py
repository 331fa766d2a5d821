"""The long run: python -m tests.faults"""

import argparse
import json
import logging
import sys

from tests.faults.harness import run

MOST_SECONDS = 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--events", type=int, default=1_000_000, help="at least")
parser.add_argument("--rate", type=int, default=800, help="arrivals a second")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--only", default="", help="faults with this in their name")
parser.add_argument("--kinds", nargs="+", default=["crashes", "outages"])
parser.add_argument("--patience", type=int, default=60, help="Kafka stays down 10 s longer")
logging.disable()  # the shops' own clients complain of every fault
report = run(**vars(parser.parse_args()))
print(json.dumps(report, indent=2))
too_slow = max(report["most seconds to recover"].values()) >= MOST_SECONDS
sys.exit(bool(report["mismatches"] or report["processes that exited by surprise"] or too_slow))
