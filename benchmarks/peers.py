"""Other people's learners, each set up for pricing.

`python -m benchmarks.regret --tune` tries other settings for each.
A peer chooses price indices for some buyers, and learns from those it has heard about.
"""

import numpy as np
from scipy.interpolate import BSpline


class Peer:
    growth = 0.002  # it learns again once the buyers so far have grown by this share
    grid = ({},)

    def __init__(self, prices, seed):
        self.prices = prices / prices[-1]
        self.rng = np.random.default_rng(seed)
        self.offers, self.sales = np.zeros((2, len(prices)))

    def learn(self, picks, sold):
        self.offers += np.bincount(picks, minlength=len(self.prices))
        self.sales += np.bincount(picks, sold, minlength=len(self.prices))


class BetaThompson(Peer):
    def choose(self, count):
        return self.draws(count, slice(None)).argmax(axis=1)

    def draws(self, count, among):
        sales, prices = self.sales[among], self.prices[among]
        return prices * self.rng.beta(
            1 + sales, 1 + self.offers[among] - sales, (count, len(prices))
        )


class UnimodalThompson(BetaThompson):
    """Thompson among the leader and its neighbours, and the leader itself every third buyer."""

    def choose(self, count):
        leader = (self.prices * (self.sales + 1) / (self.offers + 2)).argmax()
        first = max(leader - 1, 0)
        drawn = first + self.draws(count, slice(first, leader + 2)).argmax(axis=1)
        return np.where(self.rng.random(count) < 1 / 3, leader, drawn)


def spline_features(prices):
    """A constant, a line and six cubic B-splines."""
    places = (prices - prices[0]) / (prices[-1] - prices[0])
    knots = np.r_[[0] * 3, np.linspace(0, 1, 4), [1] * 3]
    splines = BSpline.design_matrix(places, knots, 3).toarray()
    return np.column_stack([np.ones_like(places), 2 * places - 1, splines])


class BayesianBandits(Peer):
    growth = 0.05
    grid = tuple({"alpha": a, "quantile": q} for a in (0.1, 0.5) for q in (0.75, 0.85, 0.95))

    def __init__(self, prices, seed, alpha=0.1, quantile=0.85):
        from bayesianbandits import BayesianGLM, LaplaceApproximator

        super().__init__(prices, seed)
        self.features, self.quantile = spline_features(prices), quantile
        self.model = BayesianGLM(
            alpha=alpha,
            link="logit",
            approximator=LaplaceApproximator(n_iter=25),
            random_state=seed,
        )

    def learn(self, picks, sold):
        super().learn(picks, sold)
        self.model.fit(
            np.tile(self.features, (2, 1)),
            np.repeat([1.0, 0.0], len(self.prices)),
            sample_weight=np.r_[self.sales, self.offers - self.sales],
        )

    def choose(self, count):
        rates = self.model.sample(self.features, size=500)
        return np.full(count, (self.prices * np.quantile(rates, self.quantile, axis=0)).argmax())


class River(Peer):
    grid = tuple({"delta": delta} for delta in (0.02, 0.05, 0.1, 0.2))

    def __init__(self, prices, seed, delta=0.05):
        from river.bandit import UCB

        super().__init__(prices, seed)
        self.arms, self.model = list(range(len(prices))), UCB(delta=delta, seed=seed)

    def learn(self, picks, sold):
        for pick, reward in zip(picks.tolist(), (self.prices[picks] * sold).tolist(), strict=True):
            self.model.update(pick, reward)

    def choose(self, count):
        return np.full(count, self.model.pull(self.arms))


class Mabwiser(Peer):
    growth = 0.01
    grid = tuple({"alpha": alpha} for alpha in (0.02, 0.05, 0.1, 0.2))

    def __init__(self, prices, seed, alpha=0.05):
        from mabwiser.mab import MAB, LearningPolicy

        super().__init__(prices, seed)
        self.model = MAB(list(range(len(prices))), LearningPolicy.UCB1(alpha=alpha), seed=seed)

    def learn(self, picks, sold):
        super().learn(picks, sold)
        self.model.partial_fit(picks, self.prices[picks] * sold)

    def choose(self, count):
        untried = np.flatnonzero(self.offers == 0)  # UCB1 here scores an untried arm 0
        return (
            self.rng.choice(untried, count)
            if len(untried)
            else np.full(count, self.model.predict())
        )


class VowpalWabbit(Peer):
    growth = 0.01
    # Untried prices score 0, so adding `hope` to every cost makes it try them.
    grid = tuple(
        {"options": f"{explore} -l {rate}", "hope": hope}
        for explore in (
            "--squarecb --gamma_scale 3",
            "--squarecb --gamma_scale 10",
            "--epsilon 0.1",
        )
        for rate in (0.005, 0.05)
        for hope in (0.1, 0.5)
    )

    def __init__(self, prices, seed, options="--epsilon 0.1 -l 0.005", hope=0.1):
        import vowpalwabbit

        super().__init__(prices, seed)
        self.model = vowpalwabbit.Workspace(f"--cb_explore_adf {options} --quiet -b 12")
        self.actions = [
            "|price " + " ".join(f"f{n}:{value:.3f}" for n, value in enumerate(row) if value)
            for row in spline_features(prices)
        ]
        self.hope = hope
        self.context, self.probabilities, self.labelled = [], np.ones(len(prices)), {}

    def __del__(self):
        self.labelled.clear()  # examples must not outlive their workspace

    def learn(self, picks, sold):
        # Parsing text costs far more than learning, so each distinct example is parsed once.
        for key in zip(picks.tolist(), sold.tolist(), strict=True):
            chance = 2 ** round(np.log2(self.probabilities[key[0]]))
            if (name := (*key, chance, *self.context)) not in self.labelled:
                lines = list(self.actions)
                cost = self.hope - self.prices[key[0]] * key[1]
                lines[key[0]] = f"0:{cost:.4f}:{chance} {lines[key[0]]}"
                self.labelled[name] = self.model.parse(self.context + lines)
            self.model.learn(self.labelled[name])

    def choose(self, count):
        shares = np.array(self.model.predict(self.context + self.actions), float)
        self.probabilities = np.maximum(shares / shares.sum(), 1e-4)
        return self.rng.choice(len(shares), count, p=shares / shares.sum())


PEERS = {
    "bayesianbandits": BayesianBandits,
    "unimodal-thompson": UnimodalThompson,
    "beta-thompson": BetaThompson,
    "river": River,
    "mabwiser": Mabwiser,
    "vowpal-wabbit": VowpalWabbit,
}
