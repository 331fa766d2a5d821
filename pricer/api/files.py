"""A `Shop` as an export of one partition."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import json

from pricer.api.driver import Driver
from pricer.catalog import Catalog, parse_catalog
from pricer.catalog.changes import digest_of
from pricer.demand.evidence import CategoryPrior
from pricer.engine.priors import Learned
from pricer.engine.regroup import regroup
from pricer.engine.snapshot import Snapshot
from pricer.engine.standing import Standing, calendar_time
from pricer.errors import InputError
from pricer.storage.export import Controls, Export, read_export, write_export
from pricer.storage.stored import Layout, Stored
from pricer.times import wall_clock


class Saved(NamedTuple):
    catalog: Catalog
    snapshot: Snapshot
    learned: dict[str, Learned]
    controls: Controls


def write_shop(path: Path, driver: Driver) -> None:
    engine, priors = driver.engine, driver.priors
    catalog, currency = engine.catalog, engine.catalog.currency
    try:
        document, digest = json.encode(catalog.document).decode(), digest_of(catalog)
        if (saved := json.decode(document)) != catalog.document:
            parse_catalog(saved)  # before a good file is replaced
    except (TypeError, InputError) as error:
        raise InputError(f"The catalog cannot be saved. Use plain values: {error}") from None
    applied = {"digest": digest, "document": document, f"seen {digest}": "1"}
    learned = {
        name: (offers, prior and (prior.weights.astype("<f4").tobytes(), *prior[1:]))
        for name, (offers, prior) in priors.learned.items()
    }
    layout = Layout.of(currency, 1)
    controls = Controls(applied, [], driver.on_event_time, learned, driver.counted)
    write_export(path, Export(layout, [Stored(engine.products.snapshot())], controls))


def read_shop(path: Path) -> Saved:
    _, partitions, controls = read_export(path)
    if "document" not in controls.catalog:
        raise InputError(f"{path}: it holds no catalog.")
    catalog = parse_catalog(json.decode(controls.catalog["document"]))
    snapshots = [stored.snapshot for stored in partitions]
    if snapshots[1:]:
        snapshots = regroup(snapshots, 1, lambda _: 0, catalog.currency)
    learned = {
        name: Learned(offers, prior and CategoryPrior(np.frombuffer(prior[0], "<f4"), *prior[1:]))
        for name, (offers, prior) in controls.priors.items()
    }
    return Saved(catalog, snapshots[0], learned, controls)


def read_standing(path: Path) -> Standing:
    catalog, snapshot, _, _ = read_shop(path)
    now = calendar_time(snapshot.progress.clock, wall_clock())
    return Standing(catalog, now, snapshot.states, snapshot.progress.paused)
