"""Compute the loss by which the parser learns from a batch of documents."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.discourse.decoding import split_top_down
from docstrata.discourse.features import (
    DOCUMENT_BREAK,
    LONG_SUFFIX,
    N_FUNCTION_WORDS,
    SENTENCE_BREAK,
    SHORT_SUFFIX,
    UNKNOWN_WORD,
    WORD,
    featurize,
)
from docstrata.discourse.network import OPENS_EDU, OPENS_SENTENCE, Edus, Network, Spans
from docstrata.discourse.parser import Parser
from docstrata.discourse.tree import Node
from docstrata.ragged.indices import offsets_of, ranges
from studies.parser.documents import Document
from studies.parser.settings import Settings


class Objective(nn.Module):
    """It sums the losses on boundaries, splits and labels, and on syntax, which only training predicts."""

    def __init__(
        self, parser: Parser, tags: np.ndarray, settings: Settings, random: np.random.Generator
    ) -> None:
        super().__init__()
        self.parser = parser
        self.network = parser.network
        self.settings = settings
        self.random = random
        self.tag_sets = [np.unique(column) for column in tags.T]
        self.taggers = nn.ModuleList(
            nn.Linear(2 * settings.sizes.token_width, len(names)) for names in self.tag_sets
        )

    def forward(self, documents: Sequence[Document]) -> Tensor:
        """Return the batch's loss, with some of its words and EDUs hidden at random."""
        features = self._features(documents)
        self._hide_words(features)
        tokens = self.network.read_tokens(features, self._encoder_states(documents))

        edu_starts = across_batch(documents, [document.tree.edu_starts for document in documents])
        boundaries = self.network.boundary_logits(tokens)
        wanted = torch.zeros_like(boundaries)
        wanted[edu_starts, OPENS_EDU] = 1
        sentence_starts = across_batch(documents, [document.sentence_starts for document in documents])
        wanted[sentence_starts, OPENS_SENTENCE] = 1
        boundary_loss = functional.binary_cross_entropy_with_logits(boundaries, wanted)

        return (
            self.settings.boundary_weight * boundary_loss
            + self.settings.syntax_weight * self._syntax_loss(tokens, documents)
            + self._tree_loss(self.network.read_edus(features, tokens, boundaries, edu_starts), documents)
        )

    def _features(self, documents: Sequence[Document]) -> np.ndarray:
        words = pa.array([word for document in documents for word in document.words])
        breaks = np.concatenate([document.breaks() for document in documents])
        return featurize(words, breaks, self.parser.vocabulary)

    def _encoder_states(self, documents: Sequence[Document]) -> Tensor | None:
        return None

    def _hide_words(self, features: np.ndarray) -> None:
        """Hide a few words of any kind, and many content words with their suffixes, which would name them."""
        words = features[:, WORD]
        is_content = (words == UNKNOWN_WORD) | (words > N_FUNCTION_WORDS)
        words[self.random.random(len(words)) < self.settings.word_dropout] = UNKNOWN_WORD
        hidden = is_content & (self.random.random(len(words)) < self.settings.content_dropout)
        features[np.ix_(hidden, [WORD, SHORT_SUFFIX, LONG_SUFFIX])] = UNKNOWN_WORD

    def _edge_weights(self, edus: Edus) -> Tensor:
        """Drop some EDUs at the edges of sentences, or the trees above sentences are learnt by heart."""
        is_edge = edus.breaks >= SENTENCE_BREAK
        opens = is_edge[:-1]
        closes = is_edge[1:]
        chance = self.settings.edge_dropout * np.column_stack([opens, closes, opens, closes])
        return torch.as_tensor((self.random.random(chance.shape) >= chance) / (1 - chance)).float()

    def _syntax_loss(self, tokens: Tensor, documents: Sequence[Document]) -> Tensor:
        columns = np.concatenate([document.tags for document in documents]).T
        losses = [
            functional.cross_entropy(tagger(tokens), torch.as_tensor(np.searchsorted(names, column)))
            for tagger, names, column in zip(self.taggers, self.tag_sets, columns, strict=True)
        ]
        return torch.stack(losses).sum()

    def _tree_loss(self, edus: Edus, documents: Sequence[Document]) -> Tensor:
        nodes, gold = batch_nodes(edus, documents)
        labels = torch.tensor([self.parser.labels.index((node.nuclearity, node.relation)) for node in nodes])
        label_loss = functional.cross_entropy(self.network.label_logits(edus, gold), labels)

        candidates, height = self._candidates(edus, gold)
        scores = candidates.scores(self.network, edus, self._edge_weights(edus))
        best = candidates.padded(torch.as_tensor(height[candidates.spans.middle])).argmax(dim=1)
        return label_loss + functional.cross_entropy(scores, best)

    def _candidates(self, edus: Edus, gold: Spans) -> tuple["Candidates", np.ndarray]:
        """Return the splits to choose among, and the height in the gold tree of the gap before each EDU."""
        edges = np.flatnonzero(edus.breaks == DOCUMENT_BREAK)
        # Any span, in the gold tree or not, is best split where the widest gold node is.
        height = np.zeros(edges[-1])
        height[gold.middle] = np.log(gold.end - gold.start)
        # The spans of a somewhat wrong tree teach the parser to go on well after a mistake.
        noisy = height + self.random.normal(0, self.settings.tree_noise, len(height))
        wrong = split_top_down(lambda candidates: noisy[candidates.middle], edges[:-1], edges[1:])
        spans = np.unique(np.concatenate([np.stack(gold), np.stack(wrong)], axis=1)[[0, 2]], axis=1)
        return Candidates(spans[0], spans[1]), height


class Candidates:
    """It lists every way to split each span [start, end)."""

    def __init__(self, start: np.ndarray, end: np.ndarray) -> None:
        counts = end - start - 1
        self.spans = Spans(np.repeat(start, counts), ranges(start + 1, counts), np.repeat(end, counts))
        self.is_real = torch.as_tensor(np.arange(counts.max()) < counts[:, None])

    def padded(self, values: Tensor) -> Tensor:
        """Lay out a value for each candidate as [spans, most candidates], with -inf for padding."""
        return values.new_full(self.is_real.shape, -torch.inf).masked_scatter(self.is_real, values)

    def scores(self, network: Network, edus: Edus, edge_weights: Tensor | None = None) -> Tensor:
        """Return the network's score of each split, as [spans, most candidates]."""
        table = network.split_encoder.table(edus, edge_weights)
        return self.padded(network.split_scores(table, edus, self.spans))


def across_batch(documents: Sequence[Document], indices: Sequence[np.ndarray | list[int]]) -> np.ndarray:
    """Renumber each document's token indices for the documents laid end to end."""
    firsts = offsets_of(np.array([len(document.words) for document in documents]))
    return np.concatenate([first + np.asarray(local) for first, local in zip(firsts, indices, strict=True)])


def batch_nodes(edus: Edus, documents: Sequence[Document]) -> tuple[list[Node], Spans]:
    """Return the nodes of all the documents' trees, with EDUs numbered across the batch, and their spans."""
    firsts = np.flatnonzero(edus.breaks == DOCUMENT_BREAK)[:-1].tolist()
    nodes = [
        node.shifted(first)
        for document, first in zip(documents, firsts, strict=True)
        for node in document.tree.nodes
    ]
    return nodes, Spans(*np.array([node[:3] for node in nodes]).T)


def stored_states(documents: Sequence[Document]) -> Tensor:
    """Join the token states that an encoder or a teacher gave the documents, as [tokens, width]."""
    return torch.cat([torch.as_tensor(document.states) for document in documents]).float()
