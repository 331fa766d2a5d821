"""The long run: python -m tests.faults"""

import argparse
import json
import sys

from tests.faults.harness import run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--events", type=int, default=1_000_000, help="at least")
parser.add_argument("--rate", type=int, default=800, help="arrivals a second")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--only", default="", help="faults with this in their name")
report = run(**vars(parser.parse_args()))
print(json.dumps(report, indent=2))
sys.exit(bool(report["mismatches"]))
