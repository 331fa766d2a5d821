"""The limit of this stack: aiokafka reads every event and answers each arrival, pricing nothing."""

import asyncio

import uvloop

from pricer.settings import Settings
from pricer.stream import kafka
from pricer.stream.publisher import publish


async def relay(settings):
    topics = settings.topics
    async with kafka.producer(settings) as producer, kafka.consumer(settings) as consumer:
        consumer.assign(await kafka.partitions_of(consumer, [topics.arrivals, topics.outcomes]))
        await consumer.seek_to_beginning()
        while True:
            fetched = await consumer.getmany(timeout_ms=1000)
            parcels = [
                (topics.quotes, tp.partition, [(r.key, r.value, []) for r in records])
                for tp, records in fetched.items()
                if tp.topic == topics.arrivals
            ]
            await publish(producer, parcels)


if __name__ == "__main__":
    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
    asyncio.run(relay(Settings.from_variables()))
