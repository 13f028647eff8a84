"""Attention weights and signed contributions, aligned to the source text."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from docstrata.discourse.relations import RELATIONS
from docstrata.evaluation.calibration import probabilities
from docstrata.explain.explanation import Explanation, Unit, Word
from docstrata.model_folder import TrainedModel
from docstrata.models.network import Network
from docstrata.ragged.batch import Batch
from docstrata.ragged.reference import ReferencePath
from docstrata.text.vocabulary import UNKNOWN_INDEX
from docstrata.training.encoding import EncodedDocuments

INTEGRATION_POINTS = 12
TOKEN_BUDGET = 15_000

Spans = list[tuple[int, int]]  # each token's characters
Values = Iterator[dict[str, Any]]  # a batch's rows, which its documents take in turn


def integrated_gradients(network: Network, path: ReferencePath, batch: Batch, classes: Tensor) -> Tensor:
    """[tokens]: shares of each document's log-odds for its class, over that of all-zero word vectors."""
    network.eval()
    for module in network.modules():
        if isinstance(module, nn.RNNBase):
            module.train()  # cuDNN has no backward pass otherwise; these layers have no dropout
    vectors = network.vectors.detach()[batch.words]
    shares = vectors.new_zeros(len(vectors))
    nodes, weights = np.polynomial.legendre.leggauss(INTEGRATION_POINTS)
    for node, weight in zip(nodes.tolist(), weights.tolist(), strict=True) if len(vectors) else ():
        with torch.enable_grad():
            scaled = (vectors * (node + 1) / 2).requires_grad_()
            logits = network(batch, path, scaled).logits
            others = logits.scatter(1, classes[:, None], -torch.inf).logsumexp(1)
            (gradient,) = torch.autograd.grad(logits.gather(1, classes[:, None]).sum() - others.sum(), scaled)
        shares += weight / 2 * (gradient * vectors).sum(1)
    return shares


def explain_documents(
    model: TrainedModel, path: ReferencePath, texts: Sequence[str], tokens: pa.Table, corpus: EncodedDocuments
) -> Iterator[Explanation]:
    """One explanation per text. `tokens` and `corpus` hold the same documents."""
    network, description = model.network.eval(), model.description
    for part in corpus.within_budget(np.arange(len(corpus)), TOKEN_BUDGET):
        batch = corpus.batch(part).to(network.vectors.device)
        with torch.no_grad():
            output = network(batch, path)
        shares = integrated_gradients(network, path, batch, output.logits.argmax(1)) / description.temperature
        word_values = _by_row(len(batch.words), weight=output.word_weights, contribution=shares)
        unit_values = _by_row(len(batch.units), weight=output.unit_weights, link_weight=output.link_weights)
        chances = probabilities(output.logits.cpu().numpy(), description.temperature).tolist()
        for document, row in zip(part.tolist(), chances, strict=True):
            text, spans = (
                texts[document],
                list(zip(*(tokens[name][document].as_py() for name in ("starts", "ends")), strict=True)),
            )
            words = _words(text, spans, corpus, document, word_values)
            units = list(_units(spans, words, corpus, document, unit_values, network.settings.follows_tree))
            by_label = dict(zip(description.labels, row, strict=True))
            yield Explanation(text, max(by_label, key=by_label.__getitem__), max(row), by_label, units)


def _by_row(n_rows: int, **columns: Tensor | None) -> Values:
    lists = [
        [None] * n_rows if each is None else each.double().round(decimals=6).tolist()
        for each in columns.values()
    ]
    return (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))


def _words(
    text: str, spans: Spans, corpus: EncodedDocuments, document: int, values: Values
) -> Iterator[Word]:
    own = slice(*corpus.word_offsets[document : document + 2])
    for token, word in zip(corpus.word_tokens[own].tolist(), corpus.words[own].tolist(), strict=True):
        start, end = spans[token]
        yield Word(start, end, text[start:end], known=word != UNKNOWN_INDEX, **next(values))


def _units(
    spans: Spans,
    words: Iterator[Word],
    corpus: EncodedDocuments,
    document: int,
    values: Values,
    has_tree: bool,
) -> Iterator[Unit]:
    indices = range(*corpus.unit_offsets[document : document + 2])
    edges = pairwise([*corpus.unit_tokens[indices].tolist(), len(spans)])
    for index, (first, after) in zip(indices, edges, strict=True):
        own = list(islice(words, corpus.unit_lengths[index]))
        yield Unit(
            start=spans[first][0],
            end=spans[after - 1][1],
            contribution=round(sum(word.contribution for word in own), 6),
            head=int(corpus.heads[index]) if has_tree else None,
            relation=RELATIONS[corpus.relations[index]] if has_tree else None,
            words=own,
            **next(values),
        )
