"""Faust as its docs write it: a record and a Redis call for each event."""

import os

import faust
from redis.asyncio import Redis

from benchmarks.stream_peers import choose, learn, new_counts, quote
from pricer.settings import Settings


class Event(faust.Record):
    id: str
    product: str
    result: str = ""


settings = Settings.from_variables()
app = faust.App(
    settings.namespace,
    broker=f"kafka://{settings.kafka}",
    datadir=os.environ["BENCHMARK_FOLDER"],
    web_enabled=False,
    topic_disable_leader=True,
)
quotes, redis, counts = app.topic(settings.topics.quotes), Redis.from_url(settings.redis), {}


@app.agent(
    app.topic(settings.topics.arrivals, settings.topics.outcomes, value_type=Event), concurrency=50
)
async def price(events):
    async for event in events:
        known, key = (
            counts.setdefault(event.product, new_counts()),
            f"{settings.namespace}:{event.id}",
        )
        if not event.result:
            index = choose(event.product, known.copy)
            await redis.set(key, index, ex=600)
            await quotes.send(key=event.product, value=quote(event.asdict(), index))
        elif (index := await redis.getdel(key)) is not None:
            learn(known, int(index), event.asdict())


if __name__ == "__main__":
    app.main()
