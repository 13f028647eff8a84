import os
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from docstrata.config.sections import VocabSettings
from docstrata.text.paragraphs import ParagraphVectors
from docstrata.text.vocabulary import Vocabulary
from tests.programs import python_command

pytest.importorskip("gensim", reason="needs the paragraphs extra")

SETTINGS = VocabSettings(min_count=1, punctuation=False)


def table(documents):
    return pa.table({"words": pa.array(documents, pa.list_(pa.string()))})


def about(topic, length, seed, n_words=200):
    return [f"{topic}{index}" for index in np.random.default_rng(seed).integers(n_words, size=length)]


def fit(documents):
    shards = [table(documents[:70]), table([]), table(documents[70:])]
    vocabulary = Vocabulary.build(shards, SETTINGS)
    return ParagraphVectors.fit(lambda: iter(shards), vocabulary, width=8, epochs=8, seed=0, threads=1)


TRAINING = [about("ab"[row % 2], 50, row) for row in range(200)]
UNSEEN = [about("ab"[row % 2], 50, 1000 + row) for row in range(20)]


@pytest.fixture(scope="module")
def model():
    return fit(TRAINING)


def leaning(model, documents):
    """Positive for topic a, negative for topic b."""
    known = model.infer(table(TRAINING))
    return model.infer(table(documents)) @ (known[::2].mean(0) - known[1::2].mean(0))


def test_topics_separate_in_unseen_text(model):
    assert np.sign(leaning(model, UNSEEN)).tolist() == [1, -1] * 10


def test_the_training_text_is_standardised(model):
    vectors = model.infer(table(TRAINING))
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors.mean(0), 0, atol=1e-3)
    np.testing.assert_allclose(vectors.std(0), 1, atol=1e-3)


def test_a_vector_depends_only_on_its_words(model):
    vectors = model.infer(table(UNSEEN))
    np.testing.assert_array_equal(model.infer(table(UNSEEN[::-1])), vectors[::-1])
    mixed = model.infer(table([[], [word.upper() for word in UNSEEN[3]] + ["!"], ["?"]]))
    np.testing.assert_array_equal(mixed, [np.zeros(8), vectors[3], np.zeros(8)])
    assert model.infer(table([])).shape == (0, 8)


def test_fitting_on_one_thread_is_repeatable(model):
    assert fit(TRAINING).to_bytes() == model.to_bytes()


def test_another_process_gives_the_same_vectors_from_the_bytes(model, tmp_path):
    (tmp_path / "model").write_bytes(model.to_bytes())
    model.vocabulary.save(tmp_path / "vocabulary")
    pq.write_table(table(UNSEEN), tmp_path / "tokens")
    code = f"""
import pathlib, sys, pyarrow.parquet as pq
from docstrata.config.sections import VocabSettings
from docstrata.text.paragraphs import ParagraphVectors, Vocabulary
vocabulary = Vocabulary.load("vocabulary", {SETTINGS!r})
model = ParagraphVectors.from_bytes(pathlib.Path("model").read_bytes(), vocabulary)
sys.stdout.buffer.write(model.infer(pq.read_table("tokens")).tobytes())
"""
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    output = subprocess.check_output(python_command(code), cwd=tmp_path, env=environment)
    assert output == model.infer(table(UNSEEN)).tobytes()


def test_another_vocabulary_is_refused(model):
    with pytest.raises(ValueError, match="another vocabulary"):
        ParagraphVectors.from_bytes(model.to_bytes(), Vocabulary.build([table([["word"]])], SETTINGS))


def test_inference_reads_past_gensims_limit(model):
    documents = [about("a", 15_000, 0) + about("b", 15_000, 1), about("b", 15_000, 2) + about("a", 15_000, 3)]
    halves = model.infer(table([document[:15_000] for document in documents]))
    assert (np.abs(model.infer(table(documents)) - halves).max(1) > 0.5).all()


def test_training_reads_past_gensims_limit():
    model = fit([about("a", 11_000, 0, n_words=2000) + about("b", 1000, 1)])
    late = [index for index, word in enumerate(model.vocabulary.words) if word.startswith("b")]
    early = [index for index, word in enumerate(model.vocabulary.words) if word.startswith("a")]
    # A word that was never read is met only as a negative sample, which pushes its weights the other way.
    vector = model.mean / np.linalg.norm(model.mean)
    assert np.mean(model.weights[late] @ vector) == pytest.approx(np.mean(model.weights[early] @ vector), 0.2)


@pytest.mark.parametrize("documents", [[[], ["!"]], [["one"]], [["same", "text"]] * 3])
def test_a_corpus_with_no_spread_gives_finite_vectors(documents):
    assert np.abs(fit(documents).infer(table([["one", "more", "text"]]))).max() < 100
