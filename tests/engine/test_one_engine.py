"""Every way in ends with the same evidence and books."""

import random
from contextlib import suppress
from itertools import groupby

import numpy as np
import pytest
from msgspec.structs import astuple

from pricer import InputError, Shop
from pricer.catalog import parse_catalog
from pricer.engine import daily, turnover
from pricer.engine.evidence import stock_left
from pricer.engine.recorded import Log, notes_on
from pricer.engine.state import Arm
from pricer.engine.step import Batch, Engine
from pricer.events import (
    Arrival,
    Order,
    Outcome,
    Pause,
    Pin,
    Promote,
    Record,
    Reset,
    Restock,
    Resume,
)
from tests.engine.driver import DAY, HOUR, MINUTE, announcing

NAMES = ("tea", "pot")
PRICES = [10, 15, 20, 25, 30]
START = 1_700_000_000_000
PLAIN = ("bought", "declined")


def edit(luck):
    def settings():
        usual = {"prices": sorted({20, *luck.sample(PRICES, 3)}), "list_price": 20}
        unusual = {
            "cost": luck.choice([2, 5, 12]),
            "stock": luck.choice([30, 300]),
            "holdout": luck.choice([0.2, 0.5]),
            "segments": ["web"],
            "policy": luck.choice(["thompson", "etc", "exp3"]),
            "window": luck.choice(["1m", "2h"]),
            "sticky": luck.choice(["0s", "1h"]),
            "max_step": 20,
        }
        return usual | {name: value for name, value in unusual.items() if luck.random() < 0.25}

    return {"seed": 7, "products": {name: settings() for name in NAMES}}


def script(seed):
    """Quotes are answered by their place in the order of arrivals."""
    luck, made = random.Random(seed), []
    yield "edit", (catalog := edit(luck))
    for turn in range(32):
        name = NAMES[turn % 2] if turn >= 30 else luck.choice(NAMES)
        kind = (
            "arrive"
            if turn >= 30 or not made
            else luck.choice("arrive answer".split() * 3 + "odd wait wait command edit".split())
        )
        if kind == "arrive":
            # With no buyer, the holdout goes by the quote's id, and each caller has its own ids.
            known = "holdout" in catalog["products"][name] or luck.random() < 0.3
            segment = luck.choice([None, None, "web"])
            for _ in range(luck.choice([1, 5, 60, 200])):
                made.append(name)
                yield kind, (name, luck.randrange(40) if known else None, segment)
        elif kind == "answer":
            recent = range(max(len(made) - luck.choice([20, 300]), 0), len(made))
            for place in luck.choice([recent, luck.choices(recent, k=50)]):
                yield kind, (place, made[place], luck.choice(PLAIN), {})
        elif kind == "odd":
            for place in luck.choices(range(len(made)), k=15):
                details = luck.choice([{}, {"quantity": 2}, {"price": 15}, {"outcome_id": "2"}])
                yield (
                    kind,
                    (place, made[place], luck.choice(["void", "refunded", "bought"]), details),
                )
        elif kind == "command":
            commands = Pin(name, 20), Pin(name, None), Pause(name), Resume(name), Resume(name)
            yield kind, luck.choice([*commands, Restock(name, 25), Reset(name), Reset(name)])
        else:
            yield "wait", luck.choice([1, MINUTE, HOUR, 5 * HOUR])
            if kind == "edit":
                yield kind, (catalog := edit(luck))
    yield "wait", DAY


def results(engine):
    def of(state):
        arms = [
            {
                price: np.round(astuple(arm), 3).tolist()
                for price, arm in each.items()
                if arm != Arm()
            }
            for each in (state.arms, state.forgotten, state.pinned, {0: state.holdout or Arm()})
        ]  # rounded, since floats are added up in different orders
        periods = [
            (p.end, p.ended, {k: n for k, n in p.counts.items() if any(n)}) for p in state.periods
        ]
        days = sorted(np.frombuffer(daily.packed(state), daily.ROW).tolist())
        return arms, periods, days, state.offered, state.learns_from

    return {
        name: (
            [of(state), {key: of(own) for key, own in state.segments.items() if own.offered}],
            (state.totals(), state.experiment, state.pin, state.paused, stock_left(product, state)),
        )
        for name, product in engine.catalog.products.items()
        for state in [engine.products.join(name).state]
    }


def live(steps):
    """Also the log that a worker would leave."""
    engine, log, now, quoted = Engine(parse_catalog(steps[0][1])), Log(), START, 0
    for offset, (kind, what) in enumerate(steps):
        batch, sent = Batch(now, watermark=now), Record(offset=offset, timestamp=now)
        if kind == "edit":
            engine.use(parse_catalog(what))
            assert all(map(engine.rules, NAMES))
        elif kind == "wait":
            batch.now = batch.watermark = now = now + what
        elif kind == "command":
            batch.commands = [(what, sent)]
        elif kind == "arrive":
            buyer = None if what[1] is None else str(what[1])
            batch.arrivals = [(Arrival(str(quoted), what[0], buyer=buyer, segment=what[2]), sent)]
            quoted += 1
        else:
            batch.outcomes = [(Outcome(str(what[0]), *what[1:3], **what[3]), sent)]
        outputs = engine.step(batch)
        if not outputs.dead_letters:
            for note in notes_on(outputs, offset).values():
                log.note(note)
            log.quotes += outputs.quotes
            for name in ("arrivals", "outcomes", "commands"):
                getattr(log, name).extend(getattr(batch, name))
    return engine, log


def rebuilt(log, catalog, now):
    engine = Engine(catalog)
    for batch in log.batches(engine.terms, now):
        assert not engine.step(batch).dead_letters
    engine.step(Batch(now, watermark=now))
    return engine


def in_python(steps, batched=False, file=None):
    shop, now, ids, prices = Shop(steps[0][1]), START, [], []

    def together(step):
        kind, what = step
        return kind, what[2] if kind == "arrive" else None

    for (kind, segment), group in groupby(steps, together):
        whats = [what for _, what in group]
        if batched and kind == "arrive":
            names, buyers, _ = zip(*whats, strict=True)
            quotes = shop.quote_many(
                names, buyers if set(buyers) != {None} else None, segment=segment, ts=now
            )
            ids += quotes.ids.tolist()
            prices += [None if np.isnan(price) else price for price in quotes.prices]
        elif batched and kind == "answer":
            valid = [(ids[at], result == "bought") for at, _, result, _ in whats if prices[at]]
            shop.record_many([id for id, _ in valid], [bought for _, bought in valid], ts=now)
        for what in () if batched and kind in ("arrive", "answer") else whats:
            if kind == "arrive":
                quote = shop.quote(what[0], buyer=what[1], segment=segment, ts=now)
                ids.append(quote.id)
                prices.append(quote.price)
            elif kind == "wait":
                shop.observe([], [], sales=[], views=[], ts=(now := now + what))
            elif kind == "edit":
                shop.apply(what)
            with suppress(InputError):
                if kind == "command":
                    arguments = [getattr(what, name) for name in what.__struct_fields__]
                    getattr(shop, type(what).__name__.lower())(*arguments)
                elif kind in ("answer", "odd"):
                    shop.record(what[1], ids[what[0]], result=what[2], ts=now, **what[3])
        if file and len(ids) % 3 == 0:
            shop.save(file)
            shop = Shop.load(file)
    return shop._engine, prices


@pytest.mark.parametrize("seed", range(40))
def test_live_rebuilt_saved_single_and_batched_agree(seed, tmp_path):
    steps = list(script(seed))
    engine, log = live(steps)
    expected = results(engine)
    assert sum(books[0].offers + books[0].excluded_revenue for _, books in expected.values()) > 0
    assert results(rebuilt(log, engine.catalog, engine.progress.clock)) == expected
    for options in ({}, {"batched": True}, {"batched": True, "file": tmp_path / "shop.state"}):
        other, prices = in_python(steps, **options)
        assert prices == [quote.price for quote in log.quotes]
        assert results(other) == expected


@pytest.mark.parametrize("seed", range(20))
def test_a_storefronts_views_orders_and_promotions_rebuild_alike(seed):
    luck, log, now, tally, told = random.Random(seed), Log(), START, {}, {}
    engine = announcing(parse_catalog(edit(luck)))
    for offset in range(400):
        now += luck.choice([0, 0, 1, MINUTE, 3 * HOUR])
        batch, sent = Batch(now, watermark=now), Record(offset=offset, timestamp=now)
        name, buyer, price = luck.choice(NAMES), luck.choice([None, *"abc"]), luck.choice(PRICES)
        kind, id, ts = luck.random(), str(luck.randrange(150)), now - luck.choice([0, 0, DAY])
        if kind < 0.5:
            shown = luck.choice([None, 0, price, price])
            batch.arrivals = [(Arrival(f"v{offset}", name, ts, buyer, shown_price=shown), sent)]
        elif kind < 0.9:
            order = told.setdefault((name, id), Order(name, "bought", id, buyer, 2, price, ts=ts))
            tally.setdefault((name, id), 200 * order.price)
            batch.outcomes = [(order.as_outcome(""), sent)]
            if kind > 0.8:
                batch.outcomes += [(Order(name, "refunded", id, paid=3).as_outcome(""), sent)]
                tally[name, id] = 200 * order.price - 300
        else:
            commands = Promote(name, "sale", price, now, now + DAY), Pin(name, 20), Pin(name, None)
            batch.commands = [(luck.choice(commands), sent)]
        outputs = engine.step(batch)
        assert not outputs.dead_letters
        for note in notes_on(outputs, offset).values():
            log.note(note)
        log.quotes += outputs.quotes
        for field in ("arrivals", "outcomes", "commands"):
            getattr(log, field).extend(getattr(batch, field))
    engine.step(Batch(now := now + DAY, watermark=now))
    again = rebuilt(log, engine.catalog, now)
    assert results(again) == results(engine)
    for each in (engine, again):
        states = [join.state for join in each.products.joins.values()]
        rows = np.frombuffer(b"".join(map(turnover.packed, states)), turnover.ROW)
        booked = sum(state.totals().revenue + state.totals().excluded_revenue for state in states)
        assert booked == rows["revenue"].sum() == sum(tally.values())
