"""Each baseline, through the pipeline's own steps."""

from collections import defaultdict

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.special import logit
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import docstrata
from docstrata.benchmark.measure import run_benchmark
from docstrata.config.baselines import BASELINES, RECIPES
from docstrata.config.resolve import resolve
from docstrata.corpus.parts import COPY_SET, Parts
from docstrata.members.baselines import supervised
from docstrata.members.inputs import blocks
from docstrata.members.inputs.encoding import encode
from docstrata.members.network.layers.characters import ALPHABET
from docstrata.steps import train
from docstrata.steps.workflow.cache import StepCache
from docstrata.steps.workflow.runner import open_runner
from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST, TRAIN
from docstrata.system.storage import content_hash, read_json
from docstrata.text.tokenize import tokenize
from docstrata.text.vocabulary import Vocabulary
from tests.corpora import OPINIONS, QUICK, reviews, write_csv
from tests.extras import skip_without_gensim

TEXTS, LABELS = reviews(240)
# A third class, which is the commonest, and which a sentence of its own gives away.
THREE = [
    (f"{text} Please call me.", "query") if row % 5 < 2 else (text, label)
    for row, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True))
]
ODD_TEXTS = ["", "?!", "zzzz", "房间"]
SMALL = QUICK | {"model.filters": 8, "model.dropout": 0, "train.epochs": 4}
# The first is not asked to learn here, and the second starts slowly.
EPOCHS = {"cnn-char": 1, "lstm": 10}


@pytest.fixture(scope="module")
def runner_for(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baselines")
    cache = StepCache(folder / "cache")
    files = {
        2: write_csv(folder / "two.csv", ["text", "label"], zip(TEXTS, LABELS, strict=True)),
        3: write_csv(folder / "three.csv", ["text", "label"], THREE),
    }

    def runner(name, n_labels=2, settings=()):
        if name == "paragraph-vector":
            skip_without_gensim()
        data = {"data.name": "file", "data.path": str(files[n_labels]), "embed.threads": 1}
        return open_runner(resolve(data | {"model.name": name} | dict(settings)), cache)

    return runner


def texts_of(work, part):
    return pq.read_table(work.table("documents"))["text"].filter(Parts(work).rows(part)).to_pylist()


@pytest.mark.parametrize("name", BASELINES)
def test_it_learns_and_a_saved_copy_predicts_what_was_scored(name, runner_for, tmp_path):
    settings = {} if name in RECIPES else SMALL | {"train.epochs": EPOCHS.get(name, 4)}
    with runner_for(name, settings=settings) as runner:
        runner.run("evaluate", report=False)
        work = runner.work
        docstrata.load(work.model).save(tmp_path / "copy")
        scored, texts = pq.read_table(work.table("predictions")), texts_of(work, TEST)
        accuracy = read_json(work.metrics / "test.json")["accuracy"]
        assert pq.read_metadata(work.table("trees")).num_rows == 0
    # These need other text, or read none. Each has a test of its own below.
    if name not in ("cnn-char", "paragraph-vector", "majority"):
        assert accuracy >= (0.7 if name == "bag-of-means" else 0.85)  # a cluster mixes its words
    model = docstrata.load(tmp_path / "copy")
    assert {path.suffix for path in (tmp_path / "copy").iterdir()} == {".json", ".parquet", ".safetensors"}
    np.testing.assert_allclose(model.predict_proba(texts), scored["probabilities"].to_pylist(), atol=1e-4)
    alone = np.vstack([model.predict_proba([text]) for text in ODD_TEXTS])
    np.testing.assert_allclose(model.predict_proba(ODD_TEXTS), alone, atol=1e-4, equal_nan=False)


def test_the_character_cnn_learns_a_spelling():
    texts = [f"{row} " + ("xyzzy " if row % 2 else "plugh ") * (20 + row % 7) for row in range(80)]
    settings = SMALL | {"train.lr": 0.003}
    model = docstrata.train(texts[:60], LABELS[:60], model="cnn-char", settings=settings)
    assert model.predict(texts[60:]) == LABELS[60:80]


def test_paragraph_vectors_tell_topics_apart():
    skip_without_gensim()
    random = np.random.default_rng(0)
    words = [
        [f"{label}{letter}{other}" for letter in "abcdefghij" for other in "klmnopqrst"] for label in "xy"
    ]
    texts = [" ".join(random.choice(words[row % 2], 60)) for row in range(120)]
    settings = {"model.paragraph_vector": 8, "embed.threads": 1}
    model = docstrata.train(texts[:100], LABELS[:100], model="paragraph-vector", settings=settings)
    assert model.predict(texts[100:]) == LABELS[100:120]


def test_a_whole_document_is_one_unit_and_only_characters_are_cut():
    tokens = tokenize(["Ab é. " * 300, "", "Fine."])
    vocabulary = Vocabulary.build([tokens], resolve({}).vocab)
    whole, cut = (
        encode(tokens, None, vocabulary, resolve({"model.name": name}).model) for name in ("lstm", "cnn-char")
    )
    assert whole.document_lengths.tolist() == cut.document_lengths.tolist() == [1, 0, 1]
    assert whole.unit_lengths.tolist() == [len(tokens["words"][0]), 2]
    assert cut.unit_lengths.tolist() == [1014, 6]
    assert "".join(f" {ALPHABET}"[number] for number in [*cut.words[:4], *cut.words[-6:]]) == "ab  fine ."


@pytest.mark.parametrize(
    ("name", "n_labels", "vectorizer", "learner"),
    [
        ("bow", 2, CountVectorizer(), LogisticRegression),
        ("bow-tfidf", 3, TfidfVectorizer(), LogisticRegression),
        ("ngrams", 3, CountVectorizer(ngram_range=(1, 5)), LogisticRegression),
        ("ngrams-tfidf", 2, TfidfVectorizer(ngram_range=(1, 5)), LogisticRegression),
        ("svm-unigrams", 3, CountVectorizer(binary=True), LinearSVC),
        ("svm-bigrams", 2, CountVectorizer(binary=True, ngram_range=(1, 2)), LinearSVC),
        ("tfidf-svm", 3, TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)), LinearSVC),
    ],
)
def test_scores_equal_a_scikit_learn_pipelines(name, n_labels, vectorizer, learner, runner_for):
    c = 2.0 if "tfidf" in name else 0.05
    with runner_for(name, n_labels, {"model.c": c}) as runner:
        runner.run("train")
        work = runner.work
        model, unseen = docstrata.load(work.model).model, texts_of(work, TEST)
        options = {"solver": "liblinear"} if learner is LogisticRegression else {}
        analyse = vectorizer.set_params(token_pattern=r"\w+|[.,]").build_analyzer()
        copy_sets = Parts(work).column(COPY_SET)[Parts(work).rows(TRAIN)]
        holders = defaultdict(set)
        for text, copy_set in zip(texts_of(work, TRAIN), copy_sets, strict=True):
            for ngram in analyse(text):
                holders[ngram].add(copy_set)
        shared = [ngram for ngram in holders if len(holders[ngram]) > 1]
        pipeline = make_pipeline(
            vectorizer.set_params(vocabulary=shared), OneVsRestClassifier(learner(C=c, **options))
        ).fit(texts_of(work, TRAIN), Parts(work).labels(TRAIN))
    scores = model.members["linear"].linear.scores(tokenize(unseen), model.vocabulary)
    expected = pipeline.decision_function(unseen)
    np.testing.assert_allclose(scores[:, 1] if n_labels == 2 else scores, expected, atol=0.03)


def test_fasttext_folded_into_weights_gives_its_own_probabilities(runner_for, monkeypatch):
    fitted, fit = [], supervised._train
    monkeypatch.setattr(supervised, "RATES", (0.05,))
    monkeypatch.setattr(supervised, "_train", lambda **options: fitted.append(fit(**options)) or fitted[-1])
    with runner_for("fasttext", 3) as runner:
        runner.run("train")
        model = docstrata.load(runner.work.model)
    model.description.temperature = 1
    lines = supervised._lines(model.model.members["linear"].linear.features.counts([tokenize(TEXTS[:5])]))
    for line, ours in zip(lines, model.predict_proba(TEXTS[:5]), strict=True):
        theirs = {label: chance for chance, label in fitted[0].f.predict(f"{line}\n", 3, 0.0, "strict")}
        assert ours == pytest.approx([theirs[f"__label__{index}"] for index in range(3)], abs=1e-3)


@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize("name", ["nbsvm", "majority"])
def test_it_predicts_what_the_baseline_stage_does(name, n_labels, runner_for):
    # So weak a fit makes mistakes, which the two must share.
    with runner_for(name, n_labels, {"baseline.c": 1e-5, "baseline.ngrams": 3}) as runner:
        runner.run("evaluate", report=False)
        ours, stage = (pq.read_table(runner.work.table(table)) for table in ("predictions", "baselines"))
    assert ours["label"].to_pylist() == stage[name].to_pylist()


@pytest.mark.parametrize("name", ["tfidf-svm", "svm-average-sg", "fasttext", "paragraph-vector"])
def test_several_blocks_score_about_as_one_does(name, runner_for, monkeypatch, tmp_path):
    with runner_for(name) as runner:
        runner.run("train")
        work = runner.work
        before, weights = read_json(work.data / "history.json"), content_hash(work.model)
        work.model.rename(tmp_path / "whole")
        monkeypatch.setattr(blocks, "BLOCK_TOKENS", 4000)
        train.run(work)
        after = read_json(work.data / "history.json")
        assert content_hash(work.model) != weights
    assert after["validation"]["accuracy"] >= before["validation"]["accuracy"] - 0.2


@pytest.mark.parametrize("name", ["ngrams-tfidf", "fasttext"])
def test_contributions_add_up_to_the_log_odds_and_point_at_the_opinion(name, runner_for):
    with runner_for(name) as runner:
        runner.run("train")
        model = docstrata.load(runner.work.model)
    *explanations, empty = model.explain_all([*TEXTS[:4], ""])
    for each in explanations:
        total = sum(word.contribution for word in each.words) + each.sources["prior"]
        assert total == pytest.approx(logit(each.confidence), abs=1e-3)
        assert max(each.words, key=lambda word: word.contribution).text in OPINIONS[each.label]
    assert empty.units == [] and "network" not in explanations[0].to_html().partition("</style>")[2]


def test_a_model_that_cannot_explain_says_so_and_still_has_a_report(runner_for):
    with runner_for("majority", 3) as runner:
        runner.run("evaluate")
        work = runner.work
        page, model = (work.data / "report.html").read_text(encoding="utf-8"), docstrata.load(work.model)
        assert {"learning_curve.csv", "learning_curve.png"} <= {file.name for file in work.plots.iterdir()}
    assert "confusion matrix" in page and "learning curve" not in page and "cannot say which words" in page
    assert model.predict(TEXTS[:2]) == ["query", "query"]
    with pytest.raises(UserError, match=r"majority cannot explain.*tfidf-svm"):
        model.explain("Good.")


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("bow", "model.fusion", True),
        ("bow", "model.units", "edus"),
        ("fasttext", "train.class_weights", "balanced"),
        ("nbsvm", "model.c", 1.0),
        ("paragraph-vector", "model.paragraph_vector", 0),
        ("han", "model.cell", "none"),
        ("cnn-char", "model.subword_vectors", True),
        ("cnn-word", "model.widths", []),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(name, key, value):
    with pytest.raises(UserError, match=key):
        resolve({"model.name": name, key: value})


@pytest.mark.parametrize("name", ["bow", "cnn-char"])
def test_the_benchmark_refuses_what_has_no_fast_path(name):
    with pytest.raises(UserError, match=r"cannot benchmark.*lstm-grnn"):
        run_benchmark([name], None, 1, None)
