"""What the parser learns from a batch of documents."""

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
    PARAGRAPH_BREAK,
    SENTENCE_BREAK,
    SHORT_SUFFIX,
    UNKNOWN_WORD,
    WORD,
    featurize,
)
from docstrata.discourse.network import OPENS_EDU, OPENS_SENTENCE, Edus, Spans
from docstrata.discourse.parser import Parser
from docstrata.ragged.indices import offsets_of, ranges
from studies.parser.documents import Document
from studies.parser.settings import Settings


class Objective(nn.Module):
    """The sum of the losses on boundaries, splits and labels, and on syntax, which only training predicts."""

    def __init__(
        self, parser: Parser, tags: np.ndarray, settings: Settings, random: np.random.Generator
    ) -> None:
        super().__init__()
        self.parser, self.network, self.settings, self.random = parser, parser.network, settings, random
        self.tag_sets = [np.unique(column) for column in tags.T]
        self.taggers = nn.ModuleList(
            nn.Linear(2 * settings.sizes.token_width, len(names)) for names in self.tag_sets
        )

    def forward(self, documents: Sequence[Document]) -> Tensor:
        lengths = np.array([len(document.words) for document in documents])
        firsts = offsets_of(lengths)

        def across_batch(indices: Sequence[np.ndarray | list[int]]) -> np.ndarray:
            return np.concatenate(
                [first + np.asarray(each) for first, each in zip(firsts, indices, strict=True)]
            )

        breaks = np.zeros(lengths.sum(), dtype=np.int64)
        breaks[across_batch([document.paragraph_starts for document in documents])] = PARAGRAPH_BREAK
        breaks[firsts] = DOCUMENT_BREAK
        words = pa.array([word for document in documents for word in document.words])
        features = featurize(words, breaks, self.parser.vocabulary)
        self._hide_words(features)
        tokens = self.network.read_tokens(features)

        edu_starts = across_batch([document.tree.edu_starts for document in documents])
        boundaries = self.network.boundary_logits(tokens)
        wanted = torch.zeros_like(boundaries)
        wanted[edu_starts, OPENS_EDU] = 1
        wanted[across_batch([document.sentence_starts for document in documents]), OPENS_SENTENCE] = 1
        boundary_loss = functional.binary_cross_entropy_with_logits(boundaries, wanted)

        return (
            self.settings.boundary_weight * boundary_loss
            + self.settings.syntax_weight * self._syntax_loss(tokens, documents)
            + self._tree_loss(self.network.read_edus(features, tokens, boundaries, edu_starts), documents)
        )

    def _hide_words(self, features: np.ndarray) -> None:
        """Hide a few words of any kind, and many content words with their suffixes, which would name them."""
        words = features[:, WORD]
        is_content = (words == UNKNOWN_WORD) | (words > N_FUNCTION_WORDS)
        words[self.random.random(len(words)) < self.settings.word_dropout] = UNKNOWN_WORD
        hidden = is_content & (self.random.random(len(words)) < self.settings.content_dropout)
        features[np.ix_(hidden, [WORD, SHORT_SUFFIX, LONG_SUFFIX])] = UNKNOWN_WORD

    def _edge_weights(self, edus: Edus) -> Tensor:
        """Dropout of EDUs at the edges of sentences, or the trees above sentences are learnt by heart."""
        is_edge = edus.breaks >= SENTENCE_BREAK
        opens, closes = is_edge[:-1], is_edge[1:]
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
        edges = np.flatnonzero(edus.breaks == DOCUMENT_BREAK)
        nodes = [
            node.shifted(first)
            for document, first in zip(documents, edges[:-1].tolist(), strict=True)
            for node in document.tree.nodes
        ]
        gold = Spans(*np.array([node[:3] for node in nodes]).T)
        labels = torch.tensor([self.parser.labels.index((node.nuclearity, node.relation)) for node in nodes])
        label_loss = functional.cross_entropy(self.network.label_logits(edus, gold), labels)

        # Any span, in the gold tree or not, is best split where the widest gold node is.
        height = np.zeros(edges[-1])
        height[gold.middle] = np.log(gold.end - gold.start)
        # The spans of a somewhat wrong tree teach the parser to go on well after a mistake.
        noisy = height + self.random.normal(0, self.settings.tree_noise, len(height))
        wrong = split_top_down(lambda candidates: noisy[candidates.middle], edges[:-1], edges[1:])
        spans = np.unique(np.concatenate([np.stack(gold), np.stack(wrong)], axis=1)[[0, 2]], axis=1)
        return label_loss + self._split_loss(edus, spans[0], spans[1], height)

    def _split_loss(self, edus: Edus, start: np.ndarray, end: np.ndarray, height: np.ndarray) -> Tensor:
        counts = end - start - 1
        candidates = Spans(np.repeat(start, counts), ranges(start + 1, counts), np.repeat(end, counts))
        table = self.network.split_encoder.table(edus, self._edge_weights(edus))
        scores = self.network.split_scores(table, edus, candidates)
        is_candidate = torch.as_tensor(np.arange(counts.max()) < counts[:, None])  # [spans, most candidates]

        def padded(values: Tensor) -> Tensor:
            return values.new_full(is_candidate.shape, -torch.inf).masked_scatter(is_candidate, values)

        best = padded(torch.as_tensor(height[candidates.middle])).argmax(dim=1)
        return functional.cross_entropy(padded(scores), best)
