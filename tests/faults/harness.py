import asyncio
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from pricer.stream import kafka
from pricer.times import wall_clock
from scripts.servers import KafkaCluster
from tests.faults.deployment import Deployment, until
from tests.faults.faults import Faults
from tests.faults.shop import CATALOG, UntidyShop, WebShop


def run(faults, events=0, rate=400, seed=0, only="", kinds=("crashes", "outages"), **deployed):
    """The first faults are one of each kind."""

    async def whole(stack, catalog, brokers=3, patience=60):
        live = Deployment(stack, stack.enter_context(KafkaCluster(brokers)), catalog, patience)
        await live.start()
        strikes = Faults(live, seed)
        known = {name: fault for kind in kinds for name, fault in getattr(strikes, kind)().items()}
        known = {name: fault for name, fault in known.items() if only in name}
        schedule = _schedule(known, faults, strikes.random)
        try:
            slowest = await _load(
                live, [(name, known[name][0]) for name in schedule], events, rate, seed
            )
        except BaseException:
            print(*(each.log()[-2500:] for each in live.processes), sep="\n---\n", file=sys.stderr)
            raise
        if strikes.frozen_gaps:
            slowest["while a broker is frozen"] = round(max(strikes.frozen_gaps), 1)
        return {"faults": Counter(schedule), "most seconds to recover": slowest} | await _books(
            live
        )

    async def main():
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (catalog := folder / "catalog.toml").write_text(CATALOG)
            return await whole(stack, catalog, **deployed)

    return asyncio.run(main())


def _schedule(known, count, random):
    schedule = random.sample(list(known), len(known))
    while len(schedule) < count:
        round_ = [name for name, (_, times) in known.items() for _ in range(times)]
        schedule += random.sample(round_, len(round_))
    return schedule[:count]


async def _load(live, faults, events, rate, seed):
    """Returns the longest recovery from each kind of fault."""
    settings, finished, slowest = live.settings, False, {}
    async with (
        kafka.producer(settings, linger_ms=10) as producer,
        kafka.consumer(settings, auto_offset_reset="earliest") as consumer,
        asyncio.TaskGroup() as load,
    ):
        consumer.assign(await kafka.partitions_of(consumer, [settings.topics.quotes]))
        shop = live.shop = UntidyShop(settings.topics, producer, consumer, seed)
        live.web = WebShop(live.gateway.port, seed)

        def done():
            return finished and shop.sent >= events

        for job in (shop.arrive(rate, done), shop.answer(done), live.web.run(done)):
            load.create_task(job)
        await live.flowing()
        for number, (name, strike) in enumerate(faults, 1):
            print(f"{number}/{len(faults)} {name}", end="", file=sys.stderr, flush=True)
            await strike()
            seconds = round(await live.flowing(), 1)
            print(f": {seconds} s ({shop.sent:,} events)", file=sys.stderr, flush=True)
            slowest[name] = max(slowest.get(name, 0), seconds)
            await until(live.all_healthy)
            live.tidy()
        finished = True
    return slowest


async def _books(live):
    status = await live.read_up_to(wall_clock() + 7000)  # past the last event's window
    await live.count("arrivals", "outcomes", "inbox", "quotes", "dead_letters")
    books = live.recount.books()
    return {
        "events": live.recount.records,
        "offers": sum(count for (_, _, measure), count in books.items() if measure == "offers"),
        "fallbacks": len(live.web.fallbacks),
        "processes that exited by surprise": live.surprise_exits,
        "mismatches": live.recount.faults(status, live.web),
    }
