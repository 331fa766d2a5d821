"""Tells a quiet topic from a backlog without trusting any record's timestamp."""

from dataclasses import dataclass

from aiokafka import TopicPartition

from pricer.stream.services import Services


@dataclass(frozen=True, slots=True)
class Probe:
    """A partition that has been read up to `ends` has seen everything sent to it before `time`.

    It has also seen everything that other partitions re-routed to it from before `shop_watermark`.
    """

    time: int
    shop_watermark: int
    ends: dict[TopicPartition, int]


async def take_probe(services: Services, partitions: list[int]) -> Probe:
    # The order matters: each reading must be no later than the ones after it.
    time = await services.clock.now()
    shop_watermark = min(p.watermark for p in await services.store.progress(services.partitions))
    inputs = [tp for partition in partitions for tp in services.inputs(partition)]
    return Probe(time, shop_watermark, await services.prober.end_offsets(inputs) if inputs else {})
