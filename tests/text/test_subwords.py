import fasttext
import numpy as np
import pytest

from docstrata.text.subwords import MOST_CHARACTERS, Subwords

WORDS = ["wonderful", "wondering", "terrible", "naïveté", "привет", "日本語です", "ok😀ok", "a"]


def train(folder, **options):
    text = folder / "text.txt"
    text.write_text((" ".join(WORDS) + "\n") * 50, encoding="utf-8")
    options = {"dim": 8, "minCount": 1, "bucket": 50_021, "thread": 1, "verbose": 0, "t": 1} | options
    return fasttext.train_unsupervised(str(text), **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(tmp_path_factory.mktemp("fasttext"))


@pytest.fixture(scope="module")
def subwords(model):
    return Subwords.from_fasttext(model)


@pytest.mark.parametrize("word", [*WORDS, "wonderfull", "naïve", "приветик", "日本語", "😀ok"])
def test_a_vector_is_the_mean_of_the_trained_rows_that_fasttext_names(model, subwords, word):
    trained = {row for known in WORDS for row in model.get_subwords(known)[1][1:]}
    rows = [row for row in model.get_subwords(word)[1] if row in trained]
    expected = model.get_input_matrix()[rows].astype(np.float16).astype(np.float32).mean(0)
    np.testing.assert_allclose(subwords.vectors([word])[0], expected / np.linalg.norm(expected), atol=1e-6)
    assert subwords.table.shape == (len(trained), 8)


def test_a_known_word_spelt_out_lands_by_fasttexts_own_vector(model, subwords):
    own = model.get_word_vector("wonderful")
    assert np.linalg.norm(subwords.vectors(["wonderful"])[0] - own) < 0.25 * np.linalg.norm(own)


def test_a_word_with_no_trained_ngram_is_nan(subwords):
    vectors = subwords.vectors(["zzzz", "wonder", "", "\ud800"])
    assert vectors.dtype == np.float32
    assert np.isnan(vectors).all(1).tolist() == [True, False, True, True]
    assert subwords.vectors([]).shape == (0, 8)


def test_only_the_start_of_a_very_long_word_is_read(subwords):
    start = ("wonderful" * 20)[:MOST_CHARACTERS]
    long, short = subwords.vectors([start + "terrible" * 100_000, start])
    assert np.isfinite(long).all() and (long == short).all()


def test_rescaling_and_saving(subwords):
    shift, scale = np.linspace(-0.1, 0.1, 8), np.linspace(1, 5, 8)
    restored = Subwords.from_bytes(subwords.rescaled(shift, scale).to_bytes())
    assert restored.table.dtype == np.float16
    np.testing.assert_allclose(restored.vectors(WORDS), (subwords.vectors(WORDS) - shift) * scale, atol=5e-3)


def test_a_model_without_ngrams_gives_no_vectors(tmp_path):
    subwords = Subwords.from_bytes(Subwords.from_fasttext(train(tmp_path, minn=0, maxn=0)).to_bytes())
    assert np.isnan(subwords.vectors(WORDS)).all()


def test_other_ngram_lengths_are_refused(tmp_path):
    with pytest.raises(ValueError, match="3 to 6"):
        Subwords.from_fasttext(train(tmp_path, minn=2))
