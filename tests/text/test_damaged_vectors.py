import gzip

import numpy as np
import pyarrow as pa
import pytest

from docstrata.config.sections import EmbedSettings, VocabSettings
from docstrata.text.vector_files import read_vectors
from docstrata.text.vocabulary import Vocabulary
from tests.damage import surviving_results
from tests.text.test_vectors import zipped

WORDS = ["cat", "dog", "emu", "café", "yak", "owl"]
GLOVE = "".join(f"{word} 0.{n}25 -1.{n}5 {n}e-2\n" for n, word in enumerate(WORDS)).encode()
FILES = {"glove.txt": GLOVE, "fasttext.vec": b"6 3\n" + GLOVE, "glove.txt.gz": gzip.compress(GLOVE, mtime=0)}
FILES["glove.zip"] = zipped({"glove.txt": GLOVE})


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_gives_finite_vectors_or_a_one_line_error(tmp_path, name):
    vocabulary = Vocabulary.build([pa.table({"words": [WORDS]})], VocabSettings(min_count=1))
    path = tmp_path / name
    for vectors in surviving_results(
        path, FILES[name], lambda: read_vectors(path, vocabulary, EmbedSettings()), 80
    ):
        assert len(vectors) == len(vocabulary) and np.isfinite(vectors).all()
