"""Worker and Redis memory under steady traffic, with a short window so that they can level off.

scripts/with-servers python -m benchmarks.soak
"""

import argparse
import time

import psutil
import redis

from benchmarks.deployment import deployment, list_products

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--minutes", type=int, default=20)
parser.add_argument("--rate", type=int, default=500)
options = parser.parse_args()

with deployment() as live:
    list_products(live, 100, 'window = "10s"', 'remember = "3m"')
    worker = psutil.Process(live.worker().process.pid)
    shop = live.spawn("traffic", "--rate", options.rate, "--silent", 0.5, "--delay", 1)
    server = redis.Redis.from_url(live.settings.redis)
    for minute in range(1, options.minutes + 1):
        time.sleep(60)
        assert shop.poll() is None, "the traffic stopped"
        stored, held = server.info("memory")["used_memory"], worker.memory_info().rss
        print(
            f"{minute:3} min  worker {held / 1e6:6.1f} MB  Redis {stored / 1e6:6.1f} MB", flush=True
        )
    print(live.status()["inputs"])
