"""The contract with Faust and aiokafka: each hook that the transport leans on, on a real broker."""

import asyncio

from aiokafka import TopicPartition

from pricer.stream import kafka
from pricer.stream.app import App
from pricer.stream.topics import ensure_topics


def test_whole_fetches_reach_the_agent_and_the_agent_steers(live):
    settings = live.settings
    tp = TopicPartition(settings.topics.arrivals, 1)

    async def scenario():
        fetches, assigned = asyncio.Queue(), asyncio.Future()

        async def next_records():
            while (
                not (span := (await fetches.get()).spans.get(1, {}).get(tp.topic))
                or not span.records
            ):
                pass
            return span.start, span.end, [record.value for record in span.records]

        async def on_assigned(app, partitions, **_):
            assigned.set_result(partitions)

        async with kafka.admin_client(settings) as admin, kafka.producer(settings) as producer:
            await ensure_topics(admin, settings.topics, 2)
            for value in (b"a", b"b", b"c"):
                await producer.send_and_wait(tp.topic, value, partition=1)
            app = App(settings, fetches.put, fetches.put)
            app.on_partitions_assigned.connect(on_assigned)
            await app.start()
            try:
                assert len(await assigned) == 6
                assert await next_records() == (0, 3, [b"a", b"b", b"c"])
                assert (await fetches.get()).rebalance == app.rebalancing_count > 0

                await app.consumer.move({tp: 1})
                assert await next_records() == (1, 3, [b"b", b"c"])

                assert not await admin.list_consumer_group_offsets(settings.namespace)
                await app.consumer.tell_group({tp: 2})
                assert (await admin.list_consumer_group_offsets(settings.namespace))[tp].offset == 2

                await app.consumer.leave_group()
                [described] = await admin.describe_consumer_groups([settings.namespace])
                assert described.groups[0][2] == "Empty"
            finally:
                await app.stop()

    asyncio.run(asyncio.wait_for(scenario(), 60))
