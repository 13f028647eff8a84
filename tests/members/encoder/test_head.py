"""The encoder's head against scikit-learn's ridge regression."""

import numpy as np
from sklearn.linear_model import Ridge

from docstrata.members.encoder import head as heads
from docstrata.members.encoder.head import fit_head
from docstrata.targets import OneLabel, SeveralLabels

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


def test_a_class_with_one_example_leaves_no_trace_of_its_vector():
    target, truth = OneLabel(["a", "b", "c", "lone"]), np.r_[3, TRUTH[1:]]
    names = np.random.default_rng(2).normal(size=(4, 8))
    other = np.vstack([-VECTORS[0], VECTORS[1:]])
    # The first document is in no fold, so it does not even take part in weighing the head's parts.
    first, second = (fit_head([vectors], truth, FOLDS, names, target)[0] for vectors in (VECTORS, other))
    assert first.to_bytes() == second.to_bytes()
    assert np.corrcoef(first.weights[:, 3], names[3] - names.mean(0))[0, 1] > 0.999


def test_a_tag_with_one_example_is_not_regressed_but_its_document_teaches_its_other_tags():
    target = SeveralLabels(["a", "b", "c", "lone"])
    truth = np.column_stack([np.eye(3, dtype=bool)[TRUTH], np.arange(90) == 0])
    head, _ = fit_head([VECTORS], truth, FOLDS, np.ones((4, 8)), target)
    assert not head.weights[:, 3].any() and head.weights[:, :3].all()
    np.testing.assert_allclose(head.centre, VECTORS.mean(0))
