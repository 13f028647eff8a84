import gzip
import io
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from docstrata.config.sections import EmbedSettings, VocabSettings
from docstrata.system.errors import UserError
from docstrata.text.vector_files import read_vectors
from docstrata.text.vectors import fasttext_vectors, fit_fasttext, vectors_from_labels
from docstrata.text.vocabulary import Vocabulary


def vocabulary_of(documents):
    tokens = pa.table({"words": documents})
    return tokens, Vocabulary.build([tokens], VocabSettings(min_count=1))


def train_fasttext(tokens, vocabulary, settings):
    return fasttext_vectors(fit_fasttext(tokens, vocabulary, settings), vocabulary)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@pytest.mark.parametrize("algorithm", ["skipgram", "cbow"])
def test_fasttext_is_repeatable_and_groups_words_by_their_company(algorithm):
    random = np.random.default_rng(0)
    topics = [[f"{letter}{index}" for index in range(150)] for letter in "ab"]
    tokens, vocabulary = vocabulary_of([random.choice(topics[row % 2], 100).tolist() for row in range(600)])
    settings = EmbedSettings(width=8, epochs=5, threads=1, subwords=False, algorithm=algorithm)
    vectors = train_fasttext([tokens], vocabulary, settings)
    np.testing.assert_array_equal(vectors, train_fasttext([tokens], vocabulary, settings))
    first, second = (vectors[[vocabulary.index(word) for word in topic]] for topic in topics)
    direction = first[:75].mean(0) - second[:75].mean(0)
    assert (first[75:] @ direction).min() > (second[75:] @ direction).max()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", b"Cat 9 9\ncat 1 2\n. . . 7 7\nDog 3 4\n"),
        ("fasttext.vec", b"2 2\r\ncat 1 2 \r\ndog 3 4 \r\n\r\n"),
        ("glove.txt.gz", gzip.compress(b"\xef\xbb\xbfcat 1 2\ndog 3 4", mtime=0)),
        ("wiki.zip", zipped({"wiki.bin": b"\0", "README.txt": "Hello", "wiki.vec": "2 2\ncat 1 2\ndog 3 4"})),
        ("glove.zip", zipped({"glove.50d.txt": "cat 9\n", "glove.200d.txt": "cat 1 2\ndog 3 4"})),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_vectors_from_a_file(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    vectors = read_vectors(tmp_path / name, vocabulary_of([["cat", "dog", "emu"]])[1], EmbedSettings())
    assert vectors[1:3].tolist() == [[1, 2], [3, 4]]
    assert vectors.shape == (4, 2) and len(np.unique(vectors, axis=0)) == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"cat 1 2\ndog 3\n", "line 2"),
        (b"cat 1 nan\n", "line 1"),
        (b"\xff\xfe\x00", "UTF-8"),
        (b"emu 1 2\n", "none of"),
        (b"3 2\ncat 1 2\ndog 3 4\n", "promises 3 vectors but holds 2"),
        (gzip.compress(b"\xba\x16\x4f\x2f\x0c", mtime=0), "give the .vec file"),
        (zipped({"a.vec": "cat 1", "b.vec": "cat 2"}), "holds a.vec, b.vec"),
        (zipped({"a.vec": "cat 1"})[:-9], "download it again"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_of_vectors_is_named(tmp_path, content, message):
    (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_vectors(tmp_path / "vectors.txt", vocabulary_of([["cat", "dog"]])[1], EmbedSettings())


def test_a_word_that_is_not_utf8_is_skipped_and_counted(tmp_path, caplog):
    (tmp_path / "a.vec").write_bytes(b"3 2\ncat 1 2\ncaf\xc3 7 7\ndog 3 4\n")
    vectors = read_vectors(tmp_path / "a.vec", vocabulary_of([["cat", "dog"]])[1], EmbedSettings())
    assert vectors[1:].tolist() == [[1, 2], [3, 4]] and "skipped: 1" in caplog.text


def test_vectors_from_labels_put_a_classs_words_together():
    tokens, vocabulary = vocabulary_of([["the", "good", "fine"], ["the", "bad"]] * 20)
    vectors = vectors_from_labels([tokens[:5], tokens[5:]], np.arange(40) % 2, vocabulary, EmbedSettings())
    similarity = np.corrcoef(vectors[[vocabulary.index(word) for word in ("good", "fine", "bad")]])[0]
    assert similarity[1] > 0.9 and similarity[2] < -0.9
