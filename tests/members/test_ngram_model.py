"""The n-gram model against scikit-learn's vectorizers and its SVM."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from docstrata.baselines.ngrams import Ngrams
from docstrata.members import ngram_fitting
from docstrata.members.ngram_fitting import fit_ngram_model
from docstrata.members.ngram_model import NgramModel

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
    monkeypatch.setattr(ngram_fitting, "DOCUMENTS_TO_PRUNE", 91 if fewest == 1 else 90)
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
    monkeypatch.setattr(ngram_fitting, "MOST_WEIGHTS", 4)
    model = fitted(["w0 rare", "w3 odd odd odd odd odd", "w0", "w3"] + ["w0", "w3"] * 3, [0, 1] * 5, 2)
    wanted = Ngrams([table(["w0", "w3"])], 1).distinct().tolist()
    assert model.words.features.tolist() == model.phrases.features.tolist() == wanted
