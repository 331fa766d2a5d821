"""The Python API beside the fastest libraries: buyers priced and learned from in a second.

python -m benchmarks.api
"""

import time

import numpy as np

from pricer import Pricer

PRICES = np.arange(10.0, 50, 2)
BATCH = 1000


def valuations(count):
    return np.random.default_rng(0).lognormal(3.2, 0.5, count)


def pricer_singly(buyers):
    pricer = Pricer(PRICES, seed=1)
    for valuation in buyers.tolist():
        quote = pricer.quote()
        pricer.record(quote.id, valuation >= quote.price)


def river_singly(buyers):
    from river.bandit import UCB

    policy, arms = UCB(delta=0.05, seed=1), PRICES.tolist()
    for valuation in buyers.tolist():
        price = policy.pull(arms)
        policy.update(price, price / 48 if valuation >= price else 0.0)


def pricer_in_batches(buyers):
    pricer = Pricer(PRICES, seed=1)
    for batch in buyers.reshape(-1, BATCH):
        quotes = pricer.quote_many(BATCH)
        pricer.record_many(quotes.ids, batch >= quotes.prices)


def mabwiser_in_batches(buyers):
    from mabwiser.mab import MAB, LearningPolicy

    bandit = MAB(PRICES.tolist(), LearningPolicy.EpsilonGreedy(0.05), seed=1)
    bandit.fit(PRICES, np.zeros(len(PRICES)))
    for batch in buyers.reshape(-1, BATCH):
        prices = np.array(bandit.predict(np.zeros((BATCH, 1))))
        bandit.partial_fit(prices, prices * (batch >= prices))


def bayesianbandits_in_batches(buyers):
    from bayesianbandits import Arm, ContextualAgent, NormalRegressor, ThompsonSampling

    arms = [Arm(price, learner=NormalRegressor(alpha=1, beta=1)) for price in PRICES.tolist()]
    agent, context = ContextualAgent(arms, ThompsonSampling(), random_seed=1), np.ones((BATCH, 1))
    for batch in buyers.reshape(-1, BATCH):
        prices = np.array(agent.pull(context))
        for price in np.unique(prices).tolist():
            sold = batch[prices == price] >= price
            agent.select_for_update(price).update(context[: len(sold)], price / 48 * sold)


def rate(play, count):
    play(valuations(BATCH))  # imports and caches
    buyers, began = valuations(count), time.process_time()
    play(buyers)
    return count / (time.process_time() - began)


if __name__ == "__main__":
    for ours, peers in [
        (pricer_singly, [river_singly]),
        (pricer_in_batches, [mabwiser_in_batches, bayesianbandits_in_batches]),
    ]:
        for count in (20_000, 1_000_000):
            speed = rate(ours, count)
            print(f"{ours.__name__:28} {count:9,} buyers {speed:12,.0f} a second")
            for peer in peers:
                theirs = rate(peer, min(count, 200_000))
                print(f"  {peer.__name__:43} {theirs:12,.0f}; ours is {speed / theirs:.1f} times")
