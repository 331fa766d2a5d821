"""Answers "what price, how sure, and how much more" for each product in a log."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from pricer.catalog import Product
from pricer.demand.evidence import Array
from pricer.engine.appraisal import Appraisal
from pricer.engine.state import Arm, ProductState
from pricer.engine.summarise import summarise, tally
from pricer.engine.summary import Interval, Summary
from pricer.errors import InputError
from pricer.evaluate.comparison import read_policy
from pricer.evaluate.replay import rejection
from pricer.evaluate.replay.answer import Answer, PolicyValue, Question
from pricer.evaluate.replay.hindsight import in_hindsight
from pricer.evaluate.replay.weighting import FixedValue, Sample, fixed_value
from pricer.evaluate.wording import amount
from pricer.logs.joined import stand_in
from pricer.logs.model import ProductLog, Reading

_MOST_REPLAYED_UNASKED = 10  # products


def analyse(reading: Reading, question: Question) -> Iterator[Answer]:
    if (question.policies or question.prices) and reading.kind in ("counts", "sales"):
        reading.notes.append(
            "--policy and --prices need a row for each buyer, so they were not used."
        )
    if not question.policies and len(reading.products) <= _MOST_REPLAYED_UNASKED:
        question = replace(question, policies=["auto"])
    currency, catalog = reading.currency, question.catalog
    appraisal = _as_in_status(reading, question)
    for log in reading.products:
        product = stand_in(log.name, currency, catalog)
        in_catalog = catalog is not None and log.name in catalog.products
        if question.cost is not None:
            product = replace(product, cost=currency.minor(question.cost), cut=0)
        if reading.kind != "pricer" or question.cost is not None:
            log.state.restate(product.cost, product.cut)
        if reading.kind == "valuations":
            if question.prices:
                product = _with_prices(product, map(currency.minor, question.prices))
            yield in_hindsight(log, product, in_catalog or bool(question.prices), question)
        else:
            if not (in_catalog and reading.kind == "pricer"):
                product = _with_prices(product, log.state.arms)
            yield _from_offers(log, product, reading, question, appraisal)


def _as_in_status(reading: Reading, question: Question) -> Appraisal:
    """The shop's model needs list prices, and prices that the pricer set."""
    if not question.catalog or reading.kind != "pricer" or question.cost is not None:
        return Appraisal([])
    states, products = {log.name: log.state for log in reading.products}, question.catalog.products
    return Appraisal([(each, states.get(name, ProductState())) for name, each in products.items()])


def _with_prices(product: Product, prices: Iterable[int]) -> Product:
    everything = sorted(set(prices))
    if everything and everything[-1] <= product.cost:
        raise InputError(f"{product.name}: no price is above the cost. Check --cost.")
    return replace(product, prices=tuple(price for price in everything if price > product.cost))


def _from_offers(
    log: ProductLog, product: Product, reading: Reading, question: Question, appraisal: Appraisal
) -> Answer:
    if missing := _what_is_missing(log.state):
        same_as_status = reading.kind == "pricer" and product.prices
        summary = (appraisal.summarise if same_as_status else tally)(product, log.state)
        return Answer(summary, f"No best price can be named: {missing}", "insufficient")

    offers = log.offers
    randomised = question.random or (offers is not None and offers.probabilities is not None)
    answer = Answer(
        appraisal.summarise(product, log.state), "", "randomised" if randomised else "observational"
    )
    if offers and randomised:
        _weigh(answer, log, product, question, reweigh=reading.kind != "pricer")
    answer.decision = _decide(answer.summary, randomised)
    if not randomised:
        answer.summary.notes.append(
            "Observational: whatever moved the price may have moved demand too. "
            "If the prices were random, say so with --random; --policy and --prices need that."
        )
    return answer


def _what_is_missing(state: ProductState) -> str | None:
    totals = state.totals()
    tried = sum(arm.offers > 0 for arm in state.arms.values())
    if tried == 1:
        return "it was offered at one price only, so there is nothing to compare."
    if totals.sales >= totals.offers and (totals.sales or totals.excluded_revenue):
        return "the log has sales but not the visitors who did not buy, so demand is unknown."
    if not tried:
        return "the log has no settled offers of it."
    return None if totals.sales else "nobody bought it at any price."


def _weigh(
    answer: Answer, log: ProductLog, product: Product, question: Question, reweigh: bool
) -> None:
    assert log.offers
    offers, scale, count = log.offers, product.currency.scale, len(log.offers.prices)
    cost, prices = product.cost / scale, np.array(sorted(log.state.arms)) / scale
    picks = prices.searchsorted(offers.prices).astype(np.int16)
    rewards = offers.revenue - cost * offers.units if cost else offers.revenue
    chances = offers.probabilities
    if chances is None:
        chances = (np.bincount(picks) / count)[picks]

    order, ends = picks.argsort(kind="stable"), np.bincount(picks, minlength=len(prices)).cumsum()
    values, weighted, confounded = {}, ProductState(), False
    for price, rows in zip(prices.tolist(), np.split(order, ends[:-1]), strict=True):
        sample = Sample(offers.sold[rows], rewards[rows], 1 / chances[rows])
        values[price] = fixed_value(price, price - cost, sample, count)
        if len(rows):
            confounded |= sample.confounded
            arm = log.state.arms[round(price * scale)]
            weighted.arms[round(price * scale)] = _as_if(arm, sample)
    answer.fixed_prices = [values.get(p) or FixedValue(p, 0) for p in question.prices or values]
    if confounded and reweigh:
        answer.summary = summarise(product, log.state, beliefs=weighted)
        answer.summary.notes.append(
            "Different kinds of buyer saw different prices, so the estimates use weighted counts."
        )
    if question.policies:
        even = rejection.EvenLog(prices, picks, offers.sold, rewards, log.times)
        _replay_policies(answer, even, chances, cost, question)


def _as_if(arm: Arm, sample: Sample) -> Arm:
    """The counts that would say as much as the weighted sample does."""
    offers = max(round(sample.effective_size), 1)
    sales = round(offers * sample.weighted_rate)
    kept = sales / max(arm.sales, 1)
    units = round(arm.units * kept)
    return Arm(offers, sales, round(arm.revenue * kept), units, squares=arm.squares * kept)


def _replay_policies(
    answer: Answer,
    log: rejection.EvenLog,
    chances: Array,
    cost: float,
    question: Question,
) -> None:
    rng, notes, count = np.random.default_rng(question.seed), answer.summary.notes, len(chances)
    # With no times, the file's order may be no more than how it was sorted.
    rows = np.arange(count, dtype=np.int32)
    if log.times is None:
        rng.shuffle(rows)
    usable = rejection.offered_throughout(log.picks[rows], chances[rows], len(log.prices))
    usable &= log.prices > cost
    if usable.sum() < 2:
        notes.append("No policy can be replayed: no two prices were on offer throughout the log.")
        return
    if not usable.all():
        listed = ", ".join(map(amount, log.prices[usable].tolist()))
        notes.append(f"Policies are replayed on the prices on offer throughout: {listed}.")
        rows = rows[usable[log.picks[rows]]]
    rows = rows[rejection.thin(chances[rows], rng)]
    renumbered = (usable.cumsum() - 1).astype(np.int16)[log.picks[rows]]
    times = None if log.times is None else log.times[rows]
    even = rejection.EvenLog(
        log.prices[usable], renumbered, log.sold[rows], log.rewards[rows], times
    )
    for name in question.policies:
        policy = read_policy(name, len(rows) // len(even.prices))
        policy.check(even.prices.tolist())
        if replayed := rejection.replay(policy, even, cost, question.seed):
            answer.policies.append(PolicyValue.of(name, *replayed, count))
        else:
            notes.append(f"Too few offers are left to replay {name}.")


def _decide(summary: Summary, randomised: bool) -> str:
    chance = next(row.chance_best or 0 for row in summary.prices if row.price == summary.best_price)
    best, earned = summary.best_fixed_revenue, summary.revenue
    if isinstance(summary.best_fixed_margin, Interval) and isinstance(summary.margin, float):
        best, earned = summary.best_fixed_margin, summary.margin
    assert best
    price, sure = amount(summary.best_price), "over 99%" if chance > 0.99 else f"{chance:.0%}"
    opening = (
        f"Charge {price}." if randomised else f"{price} looks best, if price alone moved demand."
    )
    change = f" ({best.estimate / earned - 1:+.1%})" if earned > 0 else ""
    return (
        f"{opening} The chance that it is the best of these prices is {sure}. The best price "
        f"would have earned {best.estimate - earned:+,.0f}{change} against the log's own, "
        f"with a 95% interval of {best.low - earned:+,.0f} to {best.high - earned:+,.0f}."
    )
