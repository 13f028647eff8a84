"""The n-gram model against scikit-learn's vectorizers and its SVM."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from docstrata.members.ngrams import dual_ridge, fit_in_blocks
from docstrata.members.ngrams.characters import CharacterNgrams
from docstrata.members.ngrams.fit_in_blocks import fit_ngram_model
from docstrata.members.ngrams.fit_in_folds import fit_in_folds
from docstrata.members.ngrams.model import NgramModel
from docstrata.members.ngrams.words import Ngrams
from docstrata.targets import OneLabel
from docstrata.targets.calibration import log_loss

SPACES = {"token_pattern": r"\S+"}


def corpus(count, n_labels, seed):
    """Each class favours some words. Some documents are empty, and some words are in capitals."""
    random, labels = np.random.default_rng(seed), np.arange(count) % n_labels
    words = np.array([f"{letter}{index}" for letter in "wW" for index in range(20)])
    odds = [1 + 5 * (np.arange(40) % 20 // 3 == label) for label in labels]
    return [" ".join(random.choice(words, random.integers(25), p=each / each.sum())) for each in odds], labels


def table(texts):
    return pa.table({"words": pa.array([text.split() for text in texts], pa.list_(pa.string()))})


def fitted(texts, labels, n_labels):
    validation, truth = corpus(30, n_labels, seed=1)
    shards = [table(texts[:7]), table([]), table(texts[7:])]
    return fit_ngram_model([(shards, np.array(labels))], [table([]), table(validation)], truth, n_labels)


def reference_scores(view, texts, labels, unseen, fewest):
    """One class against the rest: the weights' part, [documents, labels], and the biases."""
    if view == "words":
        reader = TfidfVectorizer(sublinear_tf=True, **SPACES)
    else:
        reader = CountVectorizer(binary=True, ngram_range=(1, 3), min_df=fewest, **SPACES)
    seen, new = reader.fit_transform(texts).toarray(), reader.transform(unseen).toarray()
    scores, biases = [], []
    for positive in (labels == label for label in np.unique(labels)):
        inside, outside = 1 + seen[positive].sum(0), 1 + seen[~positive].sum(0)
        ratios = np.log(inside / inside.sum() / (outside / outside.sum()))
        scales, c = (1, 1) if view == "words" else (np.abs(ratios) ** 0.5, 2)
        svm = LinearSVC(C=c, dual=False, tol=1e-8).fit(normalize(seen) * scales, positive)
        scores.append(normalize(new) * scales @ svm.coef_[0])
        biases.append(svm.intercept_[0])
    return np.stack(scores, 1), np.array(biases)


@pytest.mark.parametrize(("n_labels", "fewest"), [(2, 1), (3, 1), (3, 2)])
def test_the_views_are_scikit_learns_svms_in_proportion(n_labels, fewest, monkeypatch):
    monkeypatch.setattr(fit_in_blocks, "DOCUMENTS_TO_PRUNE", 91 if fewest == 1 else 90)
    (texts, labels), unseen = corpus(90, n_labels, seed=0), [*corpus(40, n_labels, seed=2)[0], "", "new w1"]
    model = NgramModel.from_bytes(fitted(texts, labels, n_labels).to_bytes())
    total = 0
    for name in ("phrases", "words"):
        actual = getattr(model, name).scores(Ngrams([table(unseen)], 3))
        expected, biases = reference_scores(name, texts, labels, unseen, fewest)
        scale = np.vdot(actual, expected) / np.vdot(expected, expected)
        assert scale > 0
        np.testing.assert_allclose(actual / scale, expected, atol=0.02)
        total = total + scale * (expected + biases)
    # What is left is the mixture's own bias, which is small and the same for every document.
    rest = model.scores([table(unseen[:5]), table([]), table(unseen[5:])]) - total
    assert np.ptp(rest, axis=0).max() < 0.05 and np.abs(rest).max() < 0.5


def test_the_tokens_scores_add_up_to_each_documents():
    model = fitted(*corpus(60, 3, seed=0), 3)
    texts = ["", "w1 w1 w1 W1", "new", *corpus(10, 3, seed=2)[0], "w4 new w7", ""]
    directions = np.random.default_rng(0).normal(size=(len(texts), 3))
    shares = model.token_scores(table(texts), directions)
    parts = np.split(shares, np.cumsum([len(text.split()) for text in texts])[:-1])
    expected = ((model.scores([table(texts)]) - model.biases) * directions).sum(1)
    np.testing.assert_allclose([part.sum() for part in parts], expected, atol=1e-5)
    assert (parts[-2] != 0).tolist() == [True, False, True]
    assert parts[1] == pytest.approx(parts[1][::-1])
    assert model.token_scores(table([""]), directions[:1]).shape == (0,)


@pytest.mark.parametrize(
    ("texts", "labels", "n_labels"),
    [
        (["w0", "w3"], [0, 1], 2),
        (["w0 w1", "w3", "", "w0", "w3 w4", "", "w0"], [0, 1, 0, 0, 1, 1, 0], 2),
        (["w0"] * 8 + ["w3"], [0] * 8 + [1], 2),  # a fold lacks a class
        (["w0", "w3"] * 5, [0, 1] * 5, 3),  # only validation has the third
    ],
)
def test_a_tiny_corpus_gives_finite_scores_that_point_the_right_way(texts, labels, n_labels):
    model = fitted(texts, labels, n_labels)
    scores = model.scores([table(["w0", "w3", "", "new"])])
    assert np.isfinite(scores).all()
    assert scores[0, 0] - scores[0, 1] > scores[2, 0] - scores[2, 1] > scores[1, 0] - scores[1, 1]
    np.testing.assert_array_equal(scores[2:], [model.biases] * 2)


def test_the_commonest_features_are_kept_within_the_limit(monkeypatch):
    monkeypatch.setattr(fit_in_blocks, "MOST_WEIGHTS", 4)
    model = fitted(["w0 rare", "w3 odd odd odd odd odd", "w0", "w3"] + ["w0", "w3"] * 3, [0, 1] * 5, 2)
    wanted = Ngrams([table(["w0", "w3"])], 1).distinct().tolist()
    assert model.words.features.tolist() == model.phrases.features.tolist() == wanted


def test_the_character_view_is_scikit_learns():
    texts, unseen = (
        ["Unlucky lucky luck", "plucky Übung übel", "luck übel ab", "ab"],
        ["Lucky übung ab ab", "", "zz"],
    )
    model, _ = fit_in_folds(
        [table(texts)], np.array([0, 1, 0, 1]), np.array([0, 0, 1, 1]), OneLabel.numbered(2)
    )
    reader = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2, sublinear_tf=True).fit(texts)
    rows = model.characters.rows(CharacterNgrams([table(texts + unseen)]).counts(model.characters.features))
    expected = reader.transform(texts + unseen)
    np.testing.assert_allclose((rows @ rows.T).toarray(), (expected @ expected.T).toarray(), atol=1e-5)

    model, directions = NgramModel.from_bytes(model.to_bytes()), np.tile([-1.0, 1], (3, 1))
    shares = model.token_scores(table(unseen), directions)
    assert shares[1] != 0  # a word that only its characters can score
    assert shares.sum() == pytest.approx(
        np.diff(model.scores([table(unseen)]) - model.biases).sum(), abs=1e-5
    )


def test_out_of_fold_scores_know_nothing_of_their_own_labels():
    random = np.random.default_rng(0)
    texts, labels = [f"own{row} w{random.integers(9)}" for row in range(200)], random.integers(2, size=200)
    model, held_out = fit_in_folds(
        [table(texts)], labels, np.arange(200) % 5 - 1, OneLabel.numbered(2), characters=False
    )
    assert np.mean(held_out.argmax(1) == labels[np.arange(200) % 5 > 0]) < 0.62
    own = np.diff(model.words.scores(Ngrams([table(texts)], 1)))[:, 0]
    assert np.mean((own > np.median(own)) == labels) > 0.85


def test_the_strength_with_the_lowest_held_out_loss_is_chosen():
    (texts, labels), folds = corpus(150, 3, seed=0), np.arange(150) % 5
    models = {
        c: fit_in_folds([table(texts)], labels, folds, OneLabel.numbered(3), c, False)
        for c in [(1000,), (1,), (1000, 1)]
    }
    losses = {grid: log_loss(scores, labels) for grid, (_, scores) in models.items()}
    assert losses[1000, 1] == losses[(1,)] < losses[(1000,)]


def test_dual_ridge_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(dual_ridge, "DENSE_COLUMNS", 7)
    rows, held = sparse.random(100, 60, 0.04, "csr", random_state=0), np.arange(100) % 4 == 0
    signs, ridge = np.random.default_rng(0).normal(size=(100, 3)), dual_ridge.DualRidge(rows)
    ones = np.c_[rows.toarray(), np.ones(100)]
    expected = Ridge(0.5, fit_intercept=False).fit(ones, signs).coef_.T
    np.testing.assert_allclose(np.vstack(ridge.fit(signs, 0.5)), expected, atol=1e-5)
    expected = Ridge(0.5, fit_intercept=False).fit(ones[~held], signs[~held]).predict(ones[held])
    np.testing.assert_allclose(ridge.held_out_scores(held, signs, 0.5), expected, atol=1e-5)
