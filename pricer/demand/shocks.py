"""Sets aside the offers that say nothing about prices: those under a pin, and those in a freak.

A freak is a brief run of periods that sold far less than the same prices did at other times, as
when a crawler asks for quotes or outcomes are lost. Nothing is remembered between calls, so a run
that goes on too long is given back, to be judged as a shift. docs/auto.md has the equations.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array, Evidence, Periods
from pricer.times import DAY

# A period's conversion, as a share of the usual. Within each kind, any of these is as likely.
_LEVELS = np.array([[0.02, 0.2, 0.4, 0.6], [0.8, 0.93, 1.07, 1.25]])[:, :, None]
_SWITCH = 2.5  # nats, to enter or leave a low run
_SIGNIFICANT = 13.0  # a squared z-score
_MOST_LOST = DAY / 3  # a freak costs the sales of at most this long
_LONGEST = DAY


class Ordinary(NamedTuple):
    evidence: Evidence
    in_freak: bool = False  # the latest offers were set aside


def ordinary(evidence: Evidence) -> Ordinary:
    evidence = evidence.unpinned()
    if evidence.periods is None:
        return Ordinary(evidence)
    offers, sales, edges = evidence.periods
    youth = min(2 * (edges[-1] - edges[0]) / DAY, 1) ** 2
    freak = np.array([_freaks(*row, edges, youth) for row in zip(offers, sales, strict=True)])
    if not freak.any():
        return Ordinary(evidence)
    aside = freak[:, :, None]
    rest = evidence.reweighted(
        evidence.offers - (offers * aside).sum(axis=1), evidence.sales - (sales * aside).sum(axis=1)
    )
    periods = Periods(offers * ~aside, sales * ~aside, edges)
    return Ordinary(replace(rest, periods=periods), bool(freak[:, -1].any()))


def at_level_of(whole: Evidence, usual: Evidence, part: Evidence) -> Evidence:
    """`part` of the `usual` evidence, with its conversion scaled to that of the `whole`."""
    if usual is whole:
        return part
    # A price that was seldom offered otherwise is taken to have sold as usual.
    own = whole.sales / np.maximum(whole.offers, 1e-9)
    rates = own * (usual.sales + 5) / (usual.offers * own + 5)
    level = whole.sales.sum() / (rates * whole.offers).sum()
    return part.reweighted(part.offers / level, part.sales)


def _freaks(offers: Array, sales: Array, edges: Array, youth: float) -> Array:
    """Which of one product's periods to set aside. A younger product is less patient."""
    freak, seen, sold = np.zeros(len(offers), bool), offers.sum(axis=1), sales.sum(axis=1)
    if len(offers) < 2 or not sold.any():
        return freak
    runs = list(_low_runs(_signs_of_low(offers, sales)))
    if not runs:
        return freak
    usual, lengths = np.ones(len(offers), bool), np.diff(edges)
    for run in runs:
        usual[run] = False
    if not sold[usual].any():
        return freak
    others, others_sold = usual @ offers, usual @ sales
    expected = offers @ (others_sold / np.maximum(others, 1e-9))
    # More arrivals than usual are no reason to expect more sales.
    due = expected * np.minimum(1, lengths * others.sum() / (seen * (usual @ lengths) + 1e-9))
    for run in runs:
        span, inner = lengths[run].sum(), lengths[run][1:-1].sum()
        lost = span * (1 - sold[run].sum() / max(due[run].sum(), 1e-9))
        if lost >= youth * _MOST_LOST or inner >= youth * _LONGEST:
            freak[run] |= _freaks(offers[run], sales[run], edges[run.start : run.stop + 1], youth)
        elif _sold_less(offers[run].sum(axis=0), sales[run].sum(axis=0), others, others_sold):
            freak[max(run.start - 1, 0) : run.stop + 1] = True  # it starts and ends mid-period
    return freak


def _signs_of_low(offers: Array, sales: Array) -> Array:
    """For each period, the log-likelihood of a low level less that of a usual one."""
    seen, sold = offers.sum(axis=1), sales.sum(axis=1)
    weights = (sold + 1) / (seen + 30)  # so that a freak does not drag the usual rates down
    expected = offers @ (weights @ sales / np.maximum(weights @ offers, 1e-9))
    low, usual = np.logaddexp.reduce(np.log(_LEVELS) * sold - _LEVELS * expected, axis=1)
    # A price seen only in a freak explains its own silence, which must not end the run.
    signs: Array = low - usual + 0.3 * (4 * sold * (weights @ seen) <= seen * (weights @ sold))
    return signs


def _low_runs(signs: Array) -> Iterator[slice]:
    """The likeliest path between low and usual, by Viterbi's method. The latest run comes first."""
    lead, leads = -_SWITCH, []
    for sign in signs.tolist():
        lead = sign + (-_SWITCH if lead < -_SWITCH else _SWITCH if lead > _SWITCH else lead)
        leads.append(lead)
    end = None
    for index in reversed(range(len(leads))):
        if end is None and leads[index] > _SWITCH:
            end = index + 1
        elif end is not None and leads[index] < -_SWITCH:
            yield slice(index + 1, end)
            end = None
    if end is not None:
        yield slice(0, end)


def _sold_less(offers: Array, sales: Array, others: Array, others_sold: Array) -> bool:
    """Beyond luck, price by price."""
    both, share = sales + others_sold, offers / np.maximum(offers + others, 1e-9)
    missing = (both * share - sales).sum()
    return bool(missing > np.sqrt(_SIGNIFICANT * (both * share * (1 - share)).sum()))
