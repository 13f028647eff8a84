"""Choose the reviews and news that the strong parser annotates for the fast one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch

from docstrata.corpus.datasets.small import read_imdb
from docstrata.discourse.parser import Parser
from docstrata.discourse.tree import Tree
from docstrata.system.schemas import TEST, TRAIN
from docstrata.text.tokenize import tokenize
from studies.parser.documents import Document
from studies.suite.corpora import read_corpus

LENGTHS = range(40, 801)  # in tokens
TEXTS_AT_ONCE = 32
_PROSE = re.compile(r"""[A-Z"][A-Za-z0-9 .,;:!?'"()$%/-]{40,}[.!?")]""")


def read_reviews() -> list[str]:
    """Return IMDb's unlabelled reviews, without those that its test set repeats."""
    rows = read_imdb().select(["text", "part"]).to_pylist()
    tested = {row["text"] for row in rows if row["part"] == TEST}
    return [row["text"] for row in rows if row["part"] is None and row["text"] not in tested]


def read_news() -> list[str]:
    """Return the prose of 20 Newsgroups' training posts. Reuters' newswire is for research only."""
    posts = read_corpus("newsgroups")
    tested = {prose(post.text) for post in posts if post.split == TEST}
    texts = [prose(post.text) for post in posts if post.split == TRAIN]
    return [text for text in texts if text not in tested]


def prose(post: str) -> str:
    """Remove a post's header, and the paragraphs that are quotations, code, tables or signatures."""
    _, *paragraphs = re.split(r"\n\s*\n", post)
    unwrapped = (" ".join(paragraph.split()) for paragraph in paragraphs)
    return "\n\n".join(paragraph for paragraph in unwrapped if _PROSE.fullmatch(paragraph))


def sample(texts: Sequence[str], n_tokens: int, random: np.random.Generator) -> Iterator[Document]:
    """Draw distinct texts with about so many tokens in all, which have no trees yet."""
    distinct = list(dict.fromkeys(texts))
    for index in random.permutation(len(distinct)):
        if n_tokens <= 0:
            return
        (tokens,) = tokenize([distinct[index]]).to_pylist()
        if len(tokens["words"]) in LENGTHS:
            n_tokens -= len(tokens["words"])
            yield Document(
                name=str(index),
                text=distinct[index],
                words=tokens["words"],
                starts=np.array(tokens["starts"]),
                sentence_starts=np.array(tokens["sentence_starts"]),
                paragraph_starts=np.array(tokens["paragraph_starts"]),
                tags=np.empty((len(tokens["words"]), 0)),
                tree=Tree([], []),
            )


@torch.inference_mode()
def annotate(teacher: Parser, documents: Sequence[Document]) -> Iterator[Document]:
    """Add the teacher's trees and token states. From the states, its later layers can give any score."""
    for first in range(0, len(documents), TEXTS_AT_ONCE):
        batch = documents[first : first + TEXTS_AT_ONCE]
        words = pa.array([word for document in batch for word in document.words])
        breaks = np.concatenate([document.breaks() for document in batch])
        features, tokens = teacher.read_tokens(words, breaks)
        trees = teacher.decode(features, tokens, None)
        by_document = tokens.split([len(document.words) for document in batch])
        for document, tree, document_tokens in zip(batch, trees, by_document, strict=True):
            if tree.nodes:
                states = document_tokens.half().numpy()
                yield replace(document, tree=tree, states=states, lower_states=states)
