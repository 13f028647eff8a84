"""The reviews and news that the strong parser annotates for the fast one."""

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
MOST_DIGITS = 0.04  # of a story's characters; one with more is mostly tables
TEXTS_AT_ONCE = 32


def read_reviews() -> list[str]:
    """IMDb's unlabelled reviews, without those that its test set repeats."""
    rows = read_imdb().select(["text", "part"]).to_pylist()
    tested = {row["text"] for row in rows if row["part"] == TEST}
    return [row["text"] for row in rows if row["part"] is None and row["text"] not in tested]


def read_news() -> list[str]:
    """The prose of Reuters' training part, without the stories that its test part repeats."""
    stories = read_corpus("reuters")
    tested = {story.text for story in stories if story.split == TEST}
    texts = (story.text for story in stories if story.split == TRAIN and story.text not in tested)
    return [unwrapped(text) for text in texts if sum(map(str.isdigit, text)) <= MOST_DIGITS * len(text)]


def unwrapped(story: str) -> str:
    """A story's first line is its headline, and a deeper indent opens a paragraph."""
    headline, _, body = re.sub(r" ?<[^>]*>", "", story).partition("\n")
    paragraphs = [headline.capitalize(), *re.split(r"\n {4,}", body)]
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)


def sample(texts: Sequence[str], n_tokens: int, random: np.random.Generator) -> Iterator[Document]:
    """Distinct texts with about so many tokens in all, which have no trees yet."""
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
    """With the teacher's trees and token states. From the states, its later layers can give any score."""
    for first in range(0, len(documents), TEXTS_AT_ONCE):
        batch = documents[first : first + TEXTS_AT_ONCE]
        words = pa.array([word for document in batch for word in document.words])
        features, tokens = teacher.read_tokens(words, np.concatenate([each.breaks() for each in batch]))
        own_tokens = tokens.split([len(document.words) for document in batch])
        for document, tree, own in zip(
            batch, teacher.decode(features, tokens, None), own_tokens, strict=True
        ):
            if tree.nodes:
                states = own.half().numpy()
                yield replace(document, tree=tree, states=states, lower_states=states)
