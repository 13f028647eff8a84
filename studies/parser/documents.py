"""Hold an annotated document, and make the altered copies that the parser is trained and scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from docstrata.discourse.features import DOCUMENT_BREAK, PARAGRAPH_BREAK
from docstrata.discourse.tree import Node, Tree
from docstrata.system.schemas import TOKENS
from docstrata.text.tokenize import tokenize

REVIEW_EDUS = range(5, 31)


@dataclass(frozen=True)
class Document:
    """It holds a text with its tokens, sentences, paragraphs and tree."""

    name: str
    text: str
    words: list[str]
    starts: np.ndarray  # character offsets
    sentence_starts: np.ndarray  # token indices
    paragraph_starts: np.ndarray
    tags: np.ndarray  # [tokens, 3]: the syntax that training also predicts
    tree: Tree
    # [tokens, width]: an encoder's or a teacher's, for the words as they are and in lower case
    states: np.ndarray | None = None
    lower_states: np.ndarray | None = None

    def lower_cased(self) -> Self:
        """Return a copy with its words in lower case, and the states that belong to those."""
        return replace(self, words=[word.lower() for word in self.words], states=self.lower_states)

    def without_paragraphs(self) -> Self:
        """Return a copy that is one paragraph."""
        return replace(self, paragraph_starts=self.paragraph_starts[:1])

    def breaks(self) -> np.ndarray:
        """Return the strength of the break before each token, as the parser is told it."""
        breaks = np.zeros(len(self.words), dtype=np.int64)
        breaks[self.paragraph_starts] = PARAGRAPH_BREAK
        breaks[0] = DOCUMENT_BREAK
        return breaks

    def retokenized(self) -> Self:
        """Move each annotation to the nearest of docstrata's tokens, unless an EDU would vanish."""
        tokens = tokenize([self.text]).to_pylist()[0]
        starts = np.array(tokens["starts"])

        def moved(indices: np.ndarray | list[int]) -> np.ndarray:
            return np.searchsorted(starts, self.starts[indices], side="right") - 1

        edu_starts = moved(self.tree.edu_starts)
        if not np.diff(edu_starts).all():
            return self
        return replace(
            self,
            words=tokens["words"],
            starts=starts,
            sentence_starts=moved(self.sentence_starts),
            paragraph_starts=moved(self.paragraph_starts),
            tags=self.tags[np.searchsorted(self.starts, starts, side="right") - 1],
            tree=Tree(edu_starts.tolist(), self.tree.nodes),
        )

    def review_sized_nodes(self) -> list[Node]:
        """Return the nodes that could pass for a review: whole sentences, and about as many EDUs."""
        edges = [*self.tree.edu_starts, len(self.words)]
        sentence_edges = {*self.sentence_starts.tolist(), len(self.words)}
        return [
            node
            for node in self.tree.nodes
            if node.end - node.start in REVIEW_EDUS and {edges[node.start], edges[node.end]} <= sentence_edges
        ]

    def subtree(self, top: Node) -> Self:
        """Make a document of the text under one node. Its offsets still point into the whole text."""
        edges = [*self.tree.edu_starts, len(self.words)]
        first = edges[top.start]
        last = edges[top.end]

        def inside(indices: np.ndarray) -> np.ndarray:
            return np.append(0, indices[(indices > first) & (indices < last)] - first)

        nodes = [
            node.shifted(-top.start)
            for node in self.tree.nodes
            if top.start <= node.start < node.end <= top.end
        ]
        return replace(
            self,
            words=self.words[first:last],
            starts=self.starts[first:last],
            sentence_starts=inside(self.sentence_starts),
            paragraph_starts=inside(self.paragraph_starts),
            tags=self.tags[first:last],
            states=None if self.states is None else self.states[first:last],
            lower_states=None if self.lower_states is None else self.lower_states[first:last],
            tree=Tree([edge - first for edge in edges[top.start : top.end]], nodes),
        )


def token_table(documents: Sequence[Document]) -> pa.Table:
    """Return the documents' own tokens as rows of TOKENS, which the parser reads."""
    rows = [
        {
            "words": document.words,
            "starts": document.starts,
            "ends": document.starts + [len(word) for word in document.words],
            "sentence_starts": document.sentence_starts,
            "paragraph_starts": document.paragraph_starts,
        }
        for document in documents
    ]
    return pa.Table.from_pylist(rows, schema=TOKENS)
