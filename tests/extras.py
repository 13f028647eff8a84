import pytest


def skip_without_gensim():
    pytest.importorskip("gensim", reason="needs the paragraphs extra")
