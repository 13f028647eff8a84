"""The encoder's head against scikit-learn's ridge regression."""

import numpy as np
from sklearn.linear_model import Ridge

from docstrata.members.encoder import head as heads
from docstrata.members.encoder.head import fit_head
from docstrata.targets import OneLabel

TARGET = OneLabel(["a", "b", "c"])
TRUTH, FOLDS = np.arange(90) % 4 % 3, np.arange(90) % 5 - 1
CENTRES = np.random.default_rng(0).normal(size=(3, 8))
VECTORS = 5 + CENTRES[TRUTH] + 1.5 * np.random.default_rng(1).normal(size=(90, 8))


def reference(fitted, scored):
    vectors, regressands = VECTORS[fitted], TARGET.regressands(TRUTH)[fitted]
    ridge = Ridge(3 * vectors.var(0).sum()).fit(vectors, regressands)
    return ridge.predict(VECTORS[scored]) - regressands.mean(0)


def test_it_is_ridge_regression_with_each_fold_left_out(monkeypatch):
    monkeypatch.setattr(heads, "PENALTIES", (3,))
    head, held_out = fit_head(np.split(VECTORS, [7, 50]), TRUTH, FOLDS, np.ones((3, 8)), TARGET)
    every = np.ones(90, bool)
    whole, expected = head.scores(VECTORS) - head.biases, reference(every, every)
    scale = np.vdot(whole, expected) / np.vdot(expected, expected)
    np.testing.assert_allclose(whole, scale * expected, atol=1e-4)
    for fold in range(4):
        own = held_out[FOLDS[FOLDS >= 0] == fold] - head.biases
        np.testing.assert_allclose(own, scale * reference(fold != FOLDS, fold == FOLDS), atol=1e-4)
    np.testing.assert_array_equal(head.scores(np.zeros((1, 8)))[0], head.biases)


def test_the_labels_names_help_a_small_table_unless_they_mean_nothing():
    random, truth = np.random.default_rng(0), np.arange(3030) % 3
    centres = random.normal(size=(3, 100))
    vectors = centres[truth] + 5 * random.normal(size=(len(truth), 100))

    def accuracy(names):
        head, _ = fit_head([vectors[:30]], truth[:30], np.arange(30) % 5, names, TARGET)
        return np.mean(head.scores(vectors[30:]).argmax(1) == truth[30:])

    without = accuracy(np.ones((3, 100)))
    assert accuracy(centres) > without + 0.1 and accuracy(random.normal(size=(3, 100))) > without - 0.04
