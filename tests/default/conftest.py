"""Planted votes with their exact posterior, drawn without any of pgmws's own code."""

import numpy as np
import pytest


class World:
    """Labels, to which groups of LFs are added one by one while Bayes' rule is kept up to date."""

    def __init__(self, n_rows=6_000, balance=(0.5, 0.5), seed=0):
        self.rng, self.k = np.random.default_rng(seed), len(balance)
        self.y = self.rng.choice(self.k, n_rows, p=balance)
        self.joint, self.columns = np.tile(np.asarray(balance, float), (n_rows, 1)), []

    @property
    def L(self):
        return np.column_stack(self.columns)

    @property
    def oracle(self):
        return self.joint / self.joint.sum(axis=1, keepdims=True)

    def voter(self, accuracy, coverage=1.0):
        """P(state | y), with abstention first; `coverage` may differ by class."""
        wrong = (1 - accuracy) / (self.k - 1)
        coverage = np.broadcast_to(coverage, self.k)
        return np.c_[1 - coverage, coverage[:, None] * (wrong + (accuracy - wrong) * np.eye(self.k))]

    def keyword(self, label, recall, false_alarm):
        table = np.zeros((self.k, self.k + 1))
        table[:, 1 + label] = np.where(np.arange(self.k) == label, recall, false_alarm)
        table[:, 0] = 1 - table[:, 1 + label]
        return table

    def voters(self, count, low=0.6, high=0.85, coverage=0.8):
        return [self.voter(accuracy, coverage) for accuracy in np.linspace(low, high, count)]

    def keywords(self, count, labels=None):
        labels = range(self.k) if labels is None else labels
        return [self.keyword(c, r, 0.06 / (self.k - 1)) for c in labels for r in np.linspace(0.2, 0.5, count)]

    def add(self, tables, moods=None):
        """Add LFs that share a hidden mood: `moods` is P(mood | y), and a table is P(state | mood, y)."""
        if moods is None:
            moods, tables = np.ones((self.k, 1)), [[table] for table in tables]
        mood, likelihood = self._draw(moods[self.y]), moods.T
        for table in map(np.asarray, tables):
            state = self._draw(table[mood, self.y])
            self.columns.append(state - 1)
            likelihood = likelihood * table.transpose(2, 0, 1)[state]
        self.joint *= likelihood.sum(axis=1)
        return self

    def add_copies(self, source, count, fidelity):
        echo = fidelity * np.eye(self.k + 1) + (1 - fidelity) / (self.k + 1)
        return self.add([np.repeat(echo[:, None], self.k, axis=1)] * count, source)

    def add_mixed(self, tables, others, share):
        """Add LFs that all follow `others` in place of `tables` on a share of the rows."""
        return self.add(list(zip(tables, others, strict=True)), np.tile([1 - share, share], (self.k, 1)))

    def add_gated(self, tables, share=0.5):
        return self.add_mixed(tables, [self.voter(1.0, 0.0)] * len(tables), share)

    def add_hard_rows(self, count=9):
        return self.add_mixed(self.voters(count, 0.7, 0.97, 1.0), [self.voter(0.5)] * count, 0.4)

    def regret(self, proba):
        """Expected points of accuracy lost to the Bayes rule."""
        oracle = self.oracle
        return 100 * (oracle.max(axis=1) - oracle[np.arange(len(proba)), proba.argmax(axis=1)]).mean()

    def _draw(self, rows):
        return (self.rng.random((len(rows), 1)) > rows.cumsum(axis=1)[:, :-1]).sum(axis=1)


@pytest.fixture
def world():
    return World


@pytest.fixture
def tangled_rules():
    """Keywords whose topics cut across the classes, so that no latent class model fits them."""
    w = World(4_000)
    for label in (0, 1, 1):
        tables = [w.keyword(label, 0.5, 0.2), w.keyword(1 - label, 0.5, 0.2), w.keyword(0, 0.4, 0.1)]
        w.add_gated(tables)
    return w


@pytest.fixture
def hard_crowd():
    return World(4_000).add_hard_rows()
