"""The parser's network has a BiLSTM over tokens, another over EDUs, and scorers of splits and labels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.discourse.features import (
    BREAK,
    COHESION,
    DOCUMENT_BREAK,
    N_BREAKS,
    N_BUCKETS,
    N_SHAPES,
    N_SUFFIX_HASHES,
    PARAGRAPH_BREAK,
    SENTENCE_BREAK,
    bucket,
)
from docstrata.discourse.layers import WindowedLSTM, span_means, take

# The columns of Network.boundary_logits.
OPENS_EDU, OPENS_SENTENCE = range(2)

TOKEN_WINDOW = 64
_EDU_WINDOW = 24
_CONTEXT = 8  # tokens or EDUs that a window also reads on each side
_SUFFIX_WIDTH = 16
_FLAG_WIDTH = 4
_SHORTCUT = 0.25  # brings projected states to the scale of an LSTM's
_BOUNDARY_WIDTH = 64
_N_COUNTS = 4  # none, one, two, or more breaks inside a span
_N_LAYOUT_FEATURES = 6
_N_LAYOUT_VALUES = N_BREAKS * _N_COUNTS**2


@dataclass(frozen=True)
class Sizes:
    """These widths fix the shapes of a network's weights."""

    word_width: int
    token_width: int  # each way
    edu_width: int  # each way
    scorer_width: int


class Spans(NamedTuple):
    """Each pair joins the EDUs [start, middle) and [middle, end), which are numbered across the batch."""

    start: np.ndarray
    middle: np.ndarray
    end: np.ndarray


class Edus:
    """It holds each EDU's state, and the strength of the break before each EDU and after the last."""

    def __init__(self, states: Tensor, breaks: np.ndarray) -> None:
        self.states = states
        self.breaks = breaks
        self._running_counts = [np.cumsum(breaks >= level) for level in (SENTENCE_BREAK, PARAGRAPH_BREAK)]

    def layout(self, spans: Spans) -> list[np.ndarray]:
        """Describe each pair's lengths and its position among sentences and paragraphs, in six integers."""
        start, middle, end = spans
        between = self.breaks[middle]
        features = [between, bucket(middle - start), bucket(end - middle)]
        features.append((between * N_BREAKS + self.breaks[start]) * N_BREAKS + self.breaks[end])
        for running in self._running_counts:
            left = np.minimum(running[middle - 1] - running[start], _N_COUNTS - 1)
            right = np.minimum(running[end - 1] - running[middle], _N_COUNTS - 1)
            features.append((between * _N_COUNTS + left) * _N_COUNTS + right)
        return features


class SpanPairEncoder(nn.Module):
    """It is a linear map of two spans' four edge EDUs and their layout.

    Each EDU is projected once for each of its four roles, so a pair costs only a sum of table rows.
    """

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.edges = nn.Linear(input_width, 4 * width)
        self.layout = nn.Parameter(0.1 * torch.randn(_N_LAYOUT_FEATURES * _N_LAYOUT_VALUES, width))

    def table(self, edus: Edus, weights: Tensor | None = None) -> Tensor:
        """Return the rows that `forward` sums: one for each value of the layout, and four for each EDU.

        Training passes `weights`, [EDUs, 4], to drop an EDU from some of its roles.
        """
        edges = self.edges(edus.states).unflatten(1, (4, -1))
        if weights is not None:
            edges = edges * weights[:, :, None]
        return torch.cat([self.layout, edges.flatten(0, 1)])

    def forward(self, table: Tensor, edus: Edus, spans: Spans) -> Tensor:
        """Sum each pair's rows of `table`, as [pairs, width]."""
        edges = (spans.start, spans.middle - 1, spans.middle, spans.end - 1)
        rows = [len(self.layout) + 4 * edu + role for role, edu in enumerate(edges)]
        rows += [feature * _N_LAYOUT_VALUES + value for feature, value in enumerate(edus.layout(spans))]
        indices = torch.as_tensor(np.column_stack(rows), device=table.device)
        return functional.embedding_bag(indices, table, mode="sum")


class FeatureEmbedding(nn.Module):
    """It has one embedding for each column of integers."""

    def __init__(self, shapes: list[tuple[int, int]]) -> None:
        super().__init__()
        self.tables = nn.ParameterList(0.2 * torch.randn(shape) for shape in shapes)
        self.width = sum(width for _, width in shapes)

    def forward(self, features: np.ndarray) -> Tensor:
        """Concatenate the columns' embeddings, as [rows, width]."""
        embedded = [take(table, column) for table, column in zip(self.tables, features.T, strict=True)]
        return torch.cat(embedded, dim=1)


class Projection(nn.Module):
    """It narrows a pretrained encoder's states."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(input_width))
        self.register_buffer("deviation", torch.ones(input_width))
        self.linear = nn.Linear(input_width, width)

    def forward(self, states: Tensor) -> Tensor:
        """Standardise the states first, since a few of their dimensions are huge."""
        return self.linear((states - self.mean) / self.deviation)


class Network(nn.Module):
    """It scores where EDUs start, where spans split, and how their halves relate."""

    def __init__(
        self, sizes: Sizes, n_words: int, n_labels: int, dropout: float = 0.0, encoder_width: int = 0
    ) -> None:
        super().__init__()
        self.sizes = sizes
        self.dropout = nn.Dropout(dropout)
        # These are the shapes of embedding tables.
        word = (n_words, sizes.word_width)
        suffix = (N_SUFFIX_HASHES, _SUFFIX_WIDTH)
        shape = (N_SHAPES, 2 * _FLAG_WIDTH)
        breaks = (N_BREAKS, _FLAG_WIDTH)
        count = (N_BUCKETS, _FLAG_WIDTH)
        token_state = 2 * sizes.token_width
        edu_state = 2 * sizes.edu_width

        self.token_embedding = FeatureEmbedding([word, suffix, suffix, shape, breaks, count, count, count])
        token_input = self.token_embedding.width
        self.projection: Projection | None = None
        if encoder_width:
            self.projection = Projection(encoder_width, token_state)
            token_input += token_state
        self.token_lstm = WindowedLSTM(token_input, sizes.token_width, TOKEN_WINDOW, _CONTEXT)
        self.boundary_sides = nn.Linear(token_state, 2 * _BOUNDARY_WIDTH)
        self.boundary_output = nn.Linear(_BOUNDARY_WIDTH, 2)

        self.edu_embedding = FeatureEmbedding([breaks, breaks, count, count])
        self.edu_input = nn.Linear(3 * token_state + self.edu_embedding.width, edu_state)
        self.edu_lstm = WindowedLSTM(edu_state, sizes.edu_width, _EDU_WINDOW, _CONTEXT)

        self.split_encoder = SpanPairEncoder(edu_state, sizes.scorer_width)
        self.split_output = nn.Linear(sizes.scorer_width, 1, bias=False)
        self.label_encoder = SpanPairEncoder(edu_state, sizes.scorer_width)
        self.label_means = nn.Linear(2 * edu_state, sizes.scorer_width)
        self.label_output = nn.Linear(sizes.scorer_width, n_labels)

    def read_tokens(self, features: np.ndarray, states: Tensor | None = None) -> Tensor:
        """Map [tokens, 8] to [tokens, 2 * token_width]. `states` are the encoder's, if there is one."""
        embedded = self.token_embedding(features)
        lengths = _document_lengths(features[:, BREAK])
        if self.projection is None:
            return self.dropout(self.token_lstm(self.dropout(embedded), lengths))
        projected = self.projection(states)
        in_context = self.token_lstm(self.dropout(torch.cat([embedded, projected], dim=1)), lengths)
        return self.dropout(in_context + _SHORTCUT * projected)

    def boundary_logits(self, tokens: Tensor) -> Tensor:
        """Score whether each token opens an EDU and a sentence. A document's first token is not asked."""
        before, after = self.boundary_sides(tokens).chunk(2, dim=1)
        return self.boundary_output(torch.relu(before.roll(1, 0) + after))

    def read_edus(self, features: np.ndarray, tokens: Tensor, boundaries: Tensor, starts: np.ndarray) -> Edus:
        """Encode the EDUs that open at the tokens `starts`, with sentences as `boundaries` predicts them."""
        ends = np.append(starts[1:], len(tokens))
        opens_sentence = (boundaries[:, OPENS_SENTENCE] > 0).cpu().numpy()
        breaks = np.maximum(features[:, BREAK], opens_sentence * SENTENCE_BREAK)
        breaks = np.append(breaks[starts], DOCUMENT_BREAK)
        flags = np.column_stack([breaks[:-1], breaks[1:], bucket(ends - starts), features[starts, COHESION]])
        parts = [take(tokens, starts), take(tokens, ends - 1), span_means(tokens, starts, ends)]
        alone = torch.tanh(self.edu_input(torch.cat([*parts, self.edu_embedding(flags)], dim=1)))
        in_context = self.edu_lstm(self.dropout(alone), _document_lengths(breaks[:-1]))
        return Edus(self.dropout(alone + in_context), breaks)

    def split_scores(self, table: Tensor, edus: Edus, spans: Spans) -> Tensor:
        """Score each pair's `middle` as the split of its span. `table` is split_encoder.table(edus)."""
        return self.split_output(torch.relu(self.split_encoder(table, edus, spans))).squeeze(1)

    def label_logits(self, edus: Edus, spans: Spans) -> Tensor:
        """Score each pair's nuclearity and relation, as [pairs, labels]."""
        left = span_means(edus.states, spans.start, spans.middle)
        right = span_means(edus.states, spans.middle, spans.end)
        edges = self.label_encoder(self.label_encoder.table(edus), edus, spans)
        hidden = torch.relu(edges + self.label_means(torch.cat([left, right], dim=1)))
        return self.label_output(self.dropout(hidden))


def _document_lengths(breaks: np.ndarray) -> np.ndarray:
    return np.diff(np.flatnonzero(breaks == DOCUMENT_BREAK), append=len(breaks))
