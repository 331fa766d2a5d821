"""Work on all of the state while the workers are stopped: restoring it, and adding partitions."""

from collections import Counter
from pathlib import Path

from aiokafka import TopicPartition
from aiokafka.admin import NewPartitions

from pricer.catalog import Catalog
from pricer.engine.regroup import regroup
from pricer.engine.step import Batch, Engine
from pricer.errors import InputError, ServiceError
from pricer.partitions import partition_of
from pricer.storage.backup import controls_of, import_state
from pricer.storage.bookmarks import Bookmarks
from pricer.storage.export import Controls, Export, write_export
from pricer.storage.outbox import Outbox
from pricer.storage.registry import Registry
from pricer.storage.stored import Layout, Stored
from pricer.stream import recovery
from pricer.stream.catch_up import CatchUp
from pricer.stream.services import Services


async def rebuild(
    services: Services, catalog: Catalog, export: Export | None, replace: bool
) -> Counter[str]:
    """With no export it starts from the topics' first records, which must all still be there."""
    await _check_stopped(services)
    topics, count, ids = services.topics, services.partitions, await services.topic_ids()
    layout = Layout.of(catalog.currency, count)
    export = export or Export(layout, [Stored() for _ in range(count)], Controls())
    for number, stored in enumerate(export.partitions):
        stored.offsets = {t: stored.offsets.get(t, 0) for t in (*topics.inputs, topics.quotes)}
        if gap := await recovery.gap(services, number, stored, ids):
            raise ServiceError(f"There is a gap: {gap}. Use a later export.")
    await import_state(services.store, export, replace)
    await Registry(services.store).install(catalog, "rebuilt with it")

    catch_up = CatchUp(services, min(recovery.believed_clock(each) for each in export.partitions))
    done: Counter[str] = Counter()
    for number in range(count):
        claim, stored = await services.store.claim(number)
        await recovery.finish_outbox(
            services, catalog, number, stored, stored.offsets[topics.quotes], is_behind=True
        )
        engine, now = Engine(catalog, stored.snapshot), await services.clock.now()
        done += await catch_up.apply(number, engine, stored.offsets)
        engine.step(Batch(now, watermark=now))
        claim.bookmarks = Bookmarks(ids)
        await claim.commit(claim.prepare(engine.products.take_changes(), stored.offsets, b""))
    return done


async def repartition(services: Services, catalog: Catalog, count: int, backup: Path) -> None:
    """The export comes first: if this is cut short, importing that finishes it."""
    await _check_stopped(services)
    topics, snapshots = services.topics, []
    if count <= services.partitions:
        raise InputError(
            f"There are {services.partitions} partitions, and Kafka can only add more."
        )
    partitions = [Stored() for _ in range(count)]
    for number, new in enumerate(partitions[: services.partitions]):
        claim, engine, new.offsets = await recovery.take_over(services, catalog, number, False)
        inbox = TopicPartition(topics.inbox, number)
        if new.offsets[topics.inbox] < (await services.ranges([inbox]))[inbox][1]:
            raise ServiceError("Commands or events are queued. Run a worker for a moment first.")
        new.bookmarks = claim.bookmarks
        snapshots.append(engine.products.snapshot())

    moved = [Outbox() for _ in snapshots]
    for number, snapshot in enumerate(snapshots):
        for name, state in snapshot.states.items():
            if partition_of(name, count) != number:  # its price is published again, at its new home
                state.announced = 0
                moved[number].prices.append((name.encode(), None, []))
    regrouped = regroup(snapshots, count, lambda name: partition_of(name, count), catalog.currency)
    for new, snapshot in zip(partitions, regrouped, strict=True):
        new.snapshot = snapshot
    await Registry(services.store).audit("repartition", {"partitions": count})
    layout = Layout.of(catalog.currency, count)
    export = Export(layout, partitions, await controls_of(services.store))
    write_export(backup, export)
    await services.admin.create_partitions(dict.fromkeys(topics, NewPartitions(count)))
    await import_state(services.store, export, replace=True)
    await services.send(
        parcel for n, each in enumerate(moved) for parcel in each.parcels(topics, n)
    )


async def _check_stopped(services: Services) -> None:
    if running := await services.workers_running():
        raise ServiceError(f"Stop the workers first: the group still has {running}.")
