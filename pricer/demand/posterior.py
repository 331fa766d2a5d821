"""The share of buyers who would pay each price, given the counts.

A bank of shapes alone gets stuck once the counts are sharper than its closest shape. So the bank
takes only as much of the evidence as leaves many shapes in play, and a Kalman update, which can
move the curve anywhere, takes the rest.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array, CategoryPrior, Evidence
from pricer.demand.gaussian import Gaussian, outer
from pricer.demand.shapes import bank_for, shares_of

_LEVEL_SALES, _LEVEL_OFFERS = 0.55, 1.0  # a gamma prior on the share who are interested at all
_BANK_ACCURACY = 0.015  # the bank is not asked to match a sale rate more closely than this
_IN_PLAY, _IN_PLAY_NATS = 48, 6.0  # so many shapes stay within this log-likelihood of the best
_DRIFT, _JITTER = 0.018, 0.01  # how far true demand strays from a shape: smoothly, and by price
_DRIFT_LENGTH = 0.3
_CONTRADICTION = 3.0  # standard deviations
_BLUR = 0.6  # each drawn curve is spread by this share of the spread between them all


@dataclass(slots=True)
class Posterior:
    """A mixture of normal beliefs that share one covariance."""

    centres: Array  # (batch, curves, prices)
    weights: Array  # (batch, curves)
    covariance: Array

    def belief(self) -> Gaussian:
        mean = self.weights[:, None] @ self.centres
        apart = self.centres - mean
        between = (apart * self.weights[:, :, None]).mT @ apart
        return Gaussian(mean[:, 0].clip(1e-9, 0.9999), self.covariance + between)

    def draw(self, rng: np.random.Generator) -> Array:
        """As many demand curves as there are centres."""
        count = self.weights.shape[1]
        chosen = _resample(self.weights, count, rng)[:, :, None]
        blur = Gaussian(np.zeros_like(self.centres[:, 0]), self.covariance).draw(count, rng)
        curves: Array = (np.take_along_axis(self.centres, chosen, axis=1) + blur).clip(0, 1)
        return curves


def posterior(
    evidence: Evidence,
    rng: np.random.Generator,
    curves: int = 256,
    drift: float = _DRIFT,
    jitter: float = _JITTER,
    leaning: Array | float = 0,
) -> Posterior:
    """`leaning` is the logarithm of each shape's prior weight."""
    offers, sales = evidence.offers, evidence.sales
    drawn, used = _draw_from_bank(evidence, rng, curves, leaning)
    mean = drawn.mean(axis=1)
    apart = drawn - mean[:, None]
    places = np.log(evidence.prices)
    straying = drift**2 * np.exp(-abs(places - places[:, None]) / _DRIFT_LENGTH)
    straying += jitter**2 * np.eye(len(places))
    blur = _BLUR**2 / curves * (apart.mT @ apart) + straying * outer(mean)
    centres = mean[:, None] + np.sqrt(1 - _BLUR**2) * apart

    rates = sales / np.maximum(offers, 1e-9)
    likely = (sales + 10 * mean) / (offers + 10)
    precision = offers / (likely * (1 - likely) + 1e-9)
    # Where the counts flatly contradict the bank, believe the counts.
    expected_miss = 1 / (precision + 1e-9) + (apart**2).mean(axis=1)
    unexplained = np.maximum((likely - mean) ** 2 - _CONTRADICTION**2 * expected_miss, 0)
    blur += unexplained[:, :, None] * np.eye(len(places))
    surprise = Gaussian(mean, blur).surprise(precision * np.where(unexplained, 1, 1 - used))
    misses = rates[:, None] - centres
    pulls = misses @ surprise
    fits = -0.5 * np.einsum("bcp,bcp->bc", pulls, misses)
    weights = np.exp(fits - fits.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return Posterior(centres + pulls @ blur, weights, blur - blur @ surprise @ blur)


class Fits(NamedTuple):
    log_likelihoods: Array  # (batch, shapes); each row's best is 0
    sold: Array  # with `exposure`, the gamma posterior of each shape's level
    exposure: Array
    used: Array  # the share of each price's counts that went in


def shape_fits(evidence: Evidence) -> Fits:
    offers, sales = evidence.offers, evidence.sales
    bank = bank_for(evidence.margins, tried := (offers + sales).sum(axis=0) != 0)
    # Sales are taken as Poisson, so that the level drops out. Binomial counts say more than that.
    overall = (sales.sum(axis=1, keepdims=True) + 0.5) / (offers.sum(axis=1, keepdims=True) + 1)
    sharpness = 1 / (1 - np.minimum((sales + 2 * overall) / (offers + 2), 0.75))
    used = 1 / (1 + sharpness * sales * _BANK_ACCURACY**2)
    sold = (sharpness * used * sales)[:, tried].astype(np.float32)
    all_sold = sold.sum(axis=1, keepdims=True) + _LEVEL_SALES
    exposure = np.dot((sharpness * used * offers)[:, tried].astype(np.float32), bank.shares)
    exposure += _LEVEL_OFFERS
    levels = np.minimum(all_sold / exposure, 1)
    fits = np.dot(sold, bank.log_shares) + all_sold * np.log(levels) - levels * exposure
    return Fits(fits - fits.max(axis=1, keepdims=True), all_sold, exposure, used)


def _log_prior(category_prior: CategoryPrior, fits: Array) -> Array:
    """Less this member's own part in it, or its evidence would count twice."""
    own = category_prior.weights * np.exp(np.maximum(fits, -40))
    own /= own.sum(axis=1, keepdims=True) * category_prior.members
    logs: Array = np.log(np.maximum(category_prior.weights - own, category_prior.floor))
    return logs


def _draw_from_bank(
    evidence: Evidence, rng: np.random.Generator, curves: int, leaning: Array | float
) -> tuple[Array, Array]:
    """Curves as (batch, curves, prices), and the share of each price's counts that they used."""
    fits, all_sold, exposure, used = shape_fits(evidence)
    last_in_play = -np.partition(fits, -_IN_PLAY, axis=1)[:, -_IN_PLAY, None]
    temper = _IN_PLAY_NATS / np.maximum(last_in_play, _IN_PLAY_NATS)
    logs = fits * temper + leaning
    if evidence.category_prior:
        logs += _log_prior(evidence.category_prior, fits)
    chosen = _resample(np.exp(np.maximum(logs, -40)), curves, rng)
    chosen_levels = rng.standard_gamma(all_sold * temper + 1e-3, chosen.shape) / (
        temper * np.take_along_axis(exposure, chosen, axis=1)
    )
    drawn = shares_of(chosen, evidence.margins) * np.minimum(chosen_levels, 1)[:, :, None]
    return np.minimum(drawn, 0.9999), used * temper


def _resample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Systematic resampling of every row in one search: row r's running total spans r to r + 1."""
    rows, width = np.arange(len(weights))[:, None], weights.shape[1]
    totals = weights.astype(float).cumsum(axis=1)
    totals /= totals[:, -1:]
    totals += rows
    marks = rows + (np.arange(count) + rng.random(rows.shape)) / count
    chosen: Array = (totals.ravel().searchsorted(marks) - rows * width).clip(0, width - 1)
    return chosen
